"""The address guard as pure functions: nothing here is resolved or connected to."""

from ipaddress import ip_address, ip_network

import pytest
from django.core.exceptions import ImproperlyConfigured

from foundation.http.problems import Problem
from scoring.webhooks.addresses import SETTING, Refused, allowed_networks, check_url, permitted

OFFICE = [ip_network("10.2.0.0/16")]


def refusal(url, allowed=()):
    with pytest.raises(Problem) as refused:
        check_url(url, allowed)
    assert refused.value.field == "url"
    return refused.value.detail


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"),
        *("0.0.0.0", "224.0.0.1", "240.0.0.1", "255.255.255.255", "192.0.0.9", "198.18.0.1"),
        *("[::]", "[::1]", "[fe80::1]", "[fc00::1]", "[fec0::1]", "[ff0e::1]", "[2001:db8::1]"),
        *("[::ffff:127.0.0.1]", "[::ffff:a00:1]", "[::127.0.0.1]", "[::ffff:0:a00:1]"),
        *("[64:ff9b::a00:1]", "[64:ff9b:1::808:808]", "[2002:7f00:1::]", "[2001::1]"),
        *("2130706433", "0x7f000001", "0x7F.1", "127.1", "0177.1", "0", "127.0.0.1."),
        *("localhost", "LOCALHOST.", "app.localhost", "example.com@127.0.0.1"),
    ],
)
def test_address_that_is_not_public_is_refused(host):
    assert SETTING in refusal(f"https://{host}/hook", OFFICE)


@pytest.mark.parametrize(
    "host", ["8.8.8.8", "[2606:4700::1]", "[::ffff:8.8.8.8]", "[64:ff9b::808:808]", "bücher.test"]
)
def test_public_address_needs_https(host, looked_up):
    check_url(f"https://{host}:8443/hook?a=b", [])
    assert "must use https" in refusal(f"http://{host}/hook")
    assert looked_up == []


@pytest.mark.parametrize(
    "url",
    [
        *("", "example.com", "ftp://example.com", "https://", "https://a b/", "https://a/\n"),
        *("https://a:0/", "https://a:65536/", "https://a:x/", "https://[::1", "https://a..b/"),
        *("https://[fe80::1%25eth0]/", "https://%31.0.0.1/", "https://0177.0.0.1/"),
        *("https://a/\ud800", "https://xn--/", "https://a/" + "a" * 2000),
    ],
    ids=lambda url: ascii(url[:30]),
)
def test_malformed_url_is_refused(url):
    assert refusal(url).startswith("url must be")


def test_only_permitted_addresses_of_a_host_are_kept():
    public, office, other = map(ip_address, ["8.8.8.8", "10.2.0.1", "10.3.0.1"])
    assert permitted([other, public, office], "https", OFFICE) == [public, office]
    assert permitted([other, public, office], "http", OFFICE) == [office]
    assert permitted([ip_address("::ffff:10.2.0.1")], "http", OFFICE) == [office]
    with pytest.raises(Refused, match="must use https"):
        permitted([public], "http", OFFICE)


def test_mistake_in_the_setting_is_named(settings):
    settings.WEBHOOK_ALLOWED_NETWORKS = ["10.2.0.0/16", "office"]
    with pytest.raises(ImproperlyConfigured, match=f"{SETTING}.*office"):
        allowed_networks()
