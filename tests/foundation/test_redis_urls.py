import pytest

from foundation.stores.redis import urls


def test_cluster_url_names_its_nodes_password_and_tls():
    found = urls.parse("rediss+cluster://me:p%40ss%2C@a.example:7000,[::1]:7001,b?ssl_ca_certs=/ca")
    assert (found.kind, found.uses_tls) == ("cluster", True)
    assert found.addresses == [("a.example", 7000), ("::1", 7001), ("b", 6379)]
    assert found.options == {"username": "me", "password": "p@ss,", "ssl_ca_certs": "/ca"}


def test_sentinels_get_their_own_password_and_never_the_primarys():
    found = urls.parse("redis+sentinel://:one@a,b:5000/my%20set/3?sentinel_password=two")
    assert (found.addresses, found.service) == ([("a", 26379), ("b", 5000)], "my set")
    assert found.options == {"password": "one", "db": 3}
    assert found.sentinel_options == {"username": None, "password": "two"}
    assert urls.parse("redis+sentinel://:one@a/set").sentinel_options["password"] is None


@pytest.mark.parametrize(
    ("url", "address", "options"),
    [
        ("redis://cache", ("cache", 6379), {}),
        ("redis://:secret@[::1]:7000/2", ("::1", 7000), {"password": "secret", "db": 2}),
        (
            "unix:///run/redis.sock?db=1",
            ("/run/redis.sock", 0),
            {"path": "/run/redis.sock", "db": 1},
        ),
    ],
)
def test_one_server(url, address, options):
    found = urls.parse(url)
    assert (found.kind, found.addresses, found.options) == ("single", [address], options)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "must start with"),
        ("cluster://:hunter2@a", "must start with"),
        ("redis+cluster://:hunter2@", "HOST:PORT"),
        ("redis+cluster://:hunter2@a,,b", "HOST:PORT"),
        ("redis+cluster://:hunter2@a:99999", "HOST:PORT"),
        ("redis+cluster://:hunter2/x@a", "password"),
        ("redis+cluster://:hunter2@a/1", "no database"),
        ("redis+sentinel://:hunter2@a,b,a:26379/set", "listed twice"),
        ("redis+sentinel://:hunter2@a,b", "name must follow"),
        ("redis+sentinel://:hunter2@a/set/zero", "name must follow"),
        ("redis://:hunter2/x@a", "password"),
        ("redis://:hunter2@a:1,b:2", "port"),
        ("redis://a?decode_responses=true", "option other than db, .*socket_timeout"),
        ("redis://a?hunter2=1", "option other than"),
        ("redis://a?sentinel_password=hunter2", "option other than"),
        ("redis://a?socket_timeout=soon", "option is wrong"),
    ],
)
def test_wrong_url_is_refused_by_its_cause_and_without_its_password(url, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        urls.parse(url)
    assert "hunter2" not in str(refusal.value)
