"""Which connection an attempt makes, against receivers on loopback."""

import logging
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from scoring.webhooks import posting
from tests.scoring.webhooks.owing import error_of, once, owe
from tests.support.receiver import status

pytestmark = pytest.mark.usefixtures("quick_retries")


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context for receiver.test, whose certificate the sender trusts."""
    key = ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=receiver.test"), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1)
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("receiver.test")]), False)
        .sign(key, hashes.SHA256())
    )
    pem, file = serialization.Encoding.PEM, tmp_path / "receiver.pem"
    file.write_bytes(
        certificate.public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    posting.tls_context.cache_clear()
    yield context
    posting.tls_context.cache_clear()


def test_name_is_resolved_once_and_kept_for_host_and_sni(game, new_receiver, tls, looked_up):
    greeted = []
    tls.sni_callback = lambda _, name, __: greeted.append(name)
    receiver = new_receiver(tls=tls)
    host = f"receiver.test:{receiver.server_port}"
    secret = receiver.subscribe(game, url=f"https://{host}/hook")
    owe(game, 1)
    [message] = receiver.wait_for(1)
    assert message.headers["host"] == host
    assert greeted == looked_up == ["receiver.test"]
    assert message.is_signed_with(secret)
    once(game, state="delivered")


def test_certificate_that_is_not_trusted_is_refused(game, new_receiver, tls, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    posting.tls_context.cache_clear()
    receiver = new_receiver(tls=tls)
    receiver.subscribe(game, url=f"https://receiver.test:{receiver.server_port}/")
    owe(game, 1)
    assert "certificate was refused" in error_of(game)
    assert receiver.received == []


def test_certificate_for_another_name_is_refused(game, new_receiver, tls):
    receiver = new_receiver(tls=tls)
    receiver.subscribe(game, url=f"https://other.test:{receiver.server_port}/")
    owe(game, 1)
    assert "certificate" in error_of(game)
    assert receiver.received == []


@pytest.mark.parametrize("host", ["127.0.0.1", "receiver.test"])
def test_address_is_checked_at_each_attempt(game, receiver, settings, host):
    receiver.subscribe(game, url=f"http://{host}:{receiver.server_port}/")
    owe(game, 1)
    once(game, state="delivered")
    settings.WEBHOOK_ALLOWED_NETWORKS = []
    owe(game, 2)
    assert "WEBHOOK_ALLOWED_NETWORKS" in error_of(game)
    assert len(receiver.received) == 1


def test_unknown_name_is_explained(game, receiver):
    receiver.subscribe(game, url=f"https://missing.test:{receiver.server_port}/")
    owe(game, 1)
    assert "could not be resolved" in error_of(game)


def test_redirect_is_not_followed(game, new_receiver):
    elsewhere = new_receiver()
    new_receiver(*[status(307, location=elsewhere.url)] * 3).subscribe(game)
    owe(game, 1)
    assert "Redirects are not followed" in error_of(game)
    assert elsewhere.received == []


def test_proxy_in_the_environment_is_ignored(game, new_receiver, monkeypatch):
    receiver, proxy = new_receiver(), new_receiver()
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
    receiver.subscribe(game)
    owe(game, 1)
    once(game, state="delivered")
    assert (len(receiver.received), proxy.received) == (1, [])


def test_credentials_in_the_url_are_sent_and_never_logged(game, new_receiver, caplog):
    caplog.set_level(logging.DEBUG)
    receiver = new_receiver(status(500))
    receiver.subscribe(game, url=receiver.url.replace("//", "//ava:hush%40@") + "?token=hush")
    owe(game, 1)
    once(game, state="delivered")
    assert receiver.received[1].path == "/hook?token=hush"
    assert receiver.received[1].headers["authorization"] == "Basic YXZhOmh1c2hA"
    assert "hush" not in caplog.text
