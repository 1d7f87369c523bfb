"""A store on a real Sentinel set, over TLS. test_redis_sets.py has the whole service on one."""

import asyncio
from contextlib import ExitStack

import pytest
from channels_redis.pubsub import RedisPubSubChannelLayer
from django.test import override_settings
from django_redis.cache import RedisCache
from kombu import Connection
from kombu.exceptions import OperationalError
from redis import RedisError

from foundation.stores.redis import libraries
from operations.checks.redis import check_server
from tests.support import redis_sets
from tests.support.redis_sets import until


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sentinel")
    with redis_sets.sentinel_set(directory, tls=redis_sets.certificate(directory)) as running:
        yield running


@pytest.fixture(scope="module")
def store(nodes):
    return redis_sets.store_at(nodes.url)


def broker_at(url):
    wiring = libraries.wire(url)
    return Connection(
        wiring.broker_url,
        transport=wiring.broker_transport,
        transport_options=wiring.broker_options | {"max_retries": 0},
    )


def test_checks_want_three_sentinels_that_know_the_name(nodes):
    def faults(url):
        with override_settings(INDEX_REDIS_URL=url):
            return {each.id: each.msg for each in check_server()}

    assert faults(nodes.url) == {}
    assert list(faults(nodes.url.replace(f",127.0.0.1:{nodes.sentinels[2].port}", ""))) == [
        "redis.sentinels"
    ]
    misnamed = faults(nodes.url.replace(f"/{redis_sets.SERVICE}/", "/other/"))
    assert "monitors no primary of that name" in misnamed["redis.unreachable"]
    untrusting = faults(nodes.url.partition("&ssl_ca_certs")[0])
    assert "certificate verify failed" in untrusting["redis.unreachable"]


def test_broker_checks_the_certificate_of_one_server(nodes, settings):
    settings.REDIS_URL = nodes.primary.url
    with broker_at(settings.REDIS_URL) as broker:
        assert broker.default_channel.client.ping()
    settings.REDIS_URL = nodes.primary.url.partition("?")[0]
    with pytest.raises(OperationalError, match="certificate"), broker_at(settings.REDIS_URL) as b:
        b.default_channel.client.ping()


def test_one_sentinel_may_hang_but_the_word_of_one_is_not_taken(nodes, store):
    with ExitStack() as hanging:
        hanging.enter_context(nodes.sentinels[0].hung())
        assert store.send([(b"SET", b"key", b"value")]) == [b"OK"]
        hanging.enter_context(nodes.sentinels[1].hung())
        until(lambda: isinstance(store.send_each([(b"GET", b"key")])[0], RedisError))
    assert until(lambda: store.send([(b"GET", b"key")])) == [b"value"]


def test_nobody_uses_a_deposed_primary_once_another_uses_its_successor(nodes, store, settings):
    settings.REDIS_URL = nodes.url
    wiring = libraries.wire(nodes.url)
    cache = RedisCache(wiring.cache_url, {"OPTIONS": {"CONNECTION_POOL_KWARGS": wiring.cache_pool}})
    layer = RedisPubSubChannelLayer(hosts=[wiring.channels_host])
    other_process = redis_sets.store_at(nodes.url + "&client_name=other")
    nodes.settle()
    old, new = nodes.primary, nodes.replica

    with asyncio.Runner() as runner, broker_at(nodes.url) as broker:
        channel = runner.run(layer.new_channel())
        runner.run(layer.group_add("board", channel))
        queue = broker.SimpleQueue("wake-ups")
        cache.set("where", "old")
        old_run = store.run_id(b"")
        new.fall_behind()
        store.send([(b"SET", b"where", b"old")])
        assert runner.run(other_process.call_with_run((b"GET", b"where"))) == (b"old", old_run)

        until(lambda: nodes.sentinels[0].do("SENTINEL", "FAILOVER", redis_sets.SERVICE))

        def is_on_successor():
            other_process.run_id(b"")  # Which keeps its lease fresh.
            return not store.send([(b"EXISTS", b"where")])[0]

        until(is_on_successor)
        found, run = runner.run(other_process.call_with_run((b"GET", b"where")))
        assert (found, old.is_primary) == (None, True)
        assert run == store.run_id(b"") != old_run

        cache.set("where", "new")
        queue.put("new")
        assert (len(new.client.keys("*:where")), new.client.llen("wake-ups")) == (1, 1)
        until(lambda: runner.run(asyncio.sleep(0.05)) or new.client.pubsub_channels("*board"))
        runner.run(layer.group_send("board", {"type": "moved"}))
        assert runner.run(asyncio.wait_for(layer.receive(channel), 10)) == {"type": "moved"}
        runner.run(layer.flush())
