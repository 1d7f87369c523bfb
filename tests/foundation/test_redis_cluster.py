"""The index's store on a real cluster. tests/scale has failovers, with the whole service."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from django.test import override_settings
from redis import RedisError
from redis.exceptions import TryAgainError

from boards.ranking.index import key_prefix, meta_key
from foundation.stores import redis
from foundation.stores.redis import nodes as node_module
from operations.checks.redis import check_server
from operations.monitoring import readings
from scoring.indexing import orphaned_keys
from tests.support import redis_sets
from tests.support.metrics import scrape
from tests.support.redis_sets import until

_tags = itertools.count()


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with redis_sets.cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture(scope="module")
def store(nodes):
    return redis_sets.store_at(nodes.url)


@pytest.fixture(scope="module")
def run():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def keys(nodes):
    """A new key on each primary, in the order of `nodes.servers`."""
    found = {}
    while len(found) < 3:
        key = b"{%d}" % next(_tags)
        found[nodes.primary_of(key)] = key
    return [found[server] for server in nodes.servers]


@pytest.fixture(scope="module")
def count_all(store, tmp_path_factory):
    """A script of several keys that is not safe to repeat."""
    file = tmp_path_factory.mktemp("script") / "count.lua"
    file.write_text(
        "#!lua\nfor i, key in ipairs(KEYS) do ARGV[i] = redis.call('INCR', key) end return ARGV"
    )
    with mock.patch.dict(redis.script_sources):
        yield redis.Script(file, "count", store)


def test_one_send_reaches_every_node_and_keeps_its_order(nodes, store, keys, run):
    assert store.send([(b"INCRBY", key, n) for n, key in enumerate(keys * 2)]) == [0, 1, 2, 3, 5, 7]
    assert [server.client.get(key) for server, key in zip(nodes.servers, keys, strict=True)] == [
        run(store.call((b"GET", key))) for key in keys
    ]


def test_each_key_has_the_run_of_its_own_node(store, keys, run):
    runs = [store.run_id(key) for key in keys]
    assert len(set(runs)) == 3
    assert store.run_ids(keys) == runs
    assert [run(store.call_with_run((b"GET", key)))[1] for key in keys] == runs


def test_forgotten_script_is_loaded_and_its_neighbours_are_not_repeated(
    nodes, store, keys, count_all
):
    for server in nodes.servers:
        server.client.script_flush()
    commands = [each for key in keys for each in [(b"INCR", key), count_all.command([key], [])]]
    assert store.send(commands) == [1, [2]] * 3


def test_slot_is_followed_through_its_move(nodes, store, keys, count_all, run):
    pair = [keys[0] + b"a", keys[0] + b"b"]
    assert count_all(pair, []) == [1, 1]
    source_run, target_run = store.run_ids(keys[:2])
    with nodes.moving(keys[0], nodes.servers[1]) as move:
        (moved,) = move(1)
        (left,) = set(pair) - {moved}
        assert store.send([(b"INCR", key) for key in pair]) == [2, 2]
        assert run(store.call_with_run((b"GET", moved))) == (b"2", target_run)
        assert run(store.call_with_run((b"GET", left))) == (b"2", source_run)
        split, elsewhere = store.send_each([count_all.command(pair, []), (b"INCR", keys[2])])
        assert (type(split), elsewhere) == (TryAgainError, 1)
        with pytest.raises(TryAgainError):
            run(store.call((b"MGET", *pair)))
        move(1)
        nodes.servers[1].client.script_flush()
        assert count_all(pair, []) == [3, 3]
    assert count_all(pair, []) == [4, 4]
    assert run(store.call_with_run((b"MGET", *pair))) == ([b"4", b"4"], target_run)
    until(lambda: store.run_id(keys[0]) == target_run)


def test_slot_is_followed_to_a_primary_that_has_none_yet(tmp_path, run):
    with redis_sets.cluster(tmp_path, empty=1) as nodes:
        store, key = redis_sets.store_at(nodes.url), b"key"
        store.send([(b"SET", key, 1)])
        with nodes.moving(key, nodes.servers[-1]) as move:
            move(1)
            assert (store.send([(b"INCR", key)]), run(store.call((b"GET", key)))) == ([2], b"2")
        until(lambda: len(store.primaries()) == 4)

        # A process can also start while any one primary is down.
        nodes.servers[0].kill()
        late_starter = redis_sets.store_at(nodes.url + "?client_name=late")
        assert late_starter.send([(b"GET", key)]) == [b"2"]


def test_every_write_counts_once_while_its_slot_goes_round(nodes, store, keys, count_all):
    group = [keys[0] + b"%d" % n for n in range(25)]
    count_all(group, [])

    def go_round():
        for target in (nodes.servers * 4)[1:]:
            nodes.move_slot(keys[0], target)
            nodes.settle()

    taken = 1
    with ThreadPoolExecutor(1) as mover:
        moving = mover.submit(go_round)
        while not moving.done():
            taken += isinstance(store.send_each([count_all.command(group, [])])[0], list)
        moving.result()
    assert count_all(group, []) == [taken + 1] * len(group)


def test_hung_node_holds_up_no_other_and_its_write_is_not_repeated(nodes, keys, run):
    with mock.patch.object(node_module, "WORKER_TIMEOUT_SECONDS", 0.5):
        store = redis_sets.store_at(nodes.url + "?client_name=impatient")
        store.send([(b"SET", key, 0) for key in keys])

    async def first_to_end():
        hung, *others = [asyncio.ensure_future(store.call((b"GET", key))) for key in keys]
        found = await asyncio.gather(*others), hung.done()
        hung.cancel()
        return found

    with nodes.servers[0].hung():
        lost, *others = store.send_each([(b"INCR", key) for key in keys])
        assert (isinstance(lost, RedisError), others) == (True, [1, 1])
        with pytest.raises(RedisError, match="is not answering"):  # At once, and unsent.
            store.send([(b"INCR", keys[0])])
        assert [each is None for each in store.run_ids(keys)] == [True, False, False]
        assert run(first_to_end()) == ([b"1", b"1"], False)
    assert until(lambda: store.send([(b"GET", keys[0])])) == [b"1"]


def test_strays_are_removed_from_every_primary(nodes, store, service, workers):
    of_lost_modes = [meta_key(key_prefix(f"{n:012x}", "all-time", "global")) for n in range(30)]
    store.send([(b"HSET", key, b"version", 1) for key in of_lost_modes])
    assert all(server.client.keys("fr:*") for server in nodes.servers)
    with workers.paused(), mock.patch.multiple(redis, index=store, send=store.send):
        assert orphaned_keys.is_owed()
        orphaned_keys.remove_some()
        assert not orphaned_keys.is_owed()
    assert nodes.keys("fr:*") == []


def test_metrics_cover_every_primary_and_name_one_that_hangs(nodes, store, service, workers):
    names = [node.name for node in [*redis.common.primaries(), *store.primaries()]]
    hung = nodes.servers[0]
    with workers.paused(), mock.patch.object(redis, "index", store):
        well = scrape(service)
        with hung.hung(), mock.patch.object(readings, "INDEX_PATIENCE_SECONDS", 0.5):
            unwell = scrape(service)
    assert well.values("store_up", "store") == {"postgres": 1, "redis": 1, "index": 1}
    assert list(well.values("redis_memory_bytes", "node")) == names
    assert unwell.values("store_up", "store") == {"postgres": 1, "redis": 1, "index": 0}
    assert unwell("redis_node_up", node=f"127.0.0.1:{hung.port}") == 0
    assert unwell.values("redis_node_up", "node").keys() == set(names)
    until(lambda: all(node.info() for node in store.primaries()))


def faults(**urls):
    with override_settings(**urls):
        return [(each.id, each.is_serious(), f"{each.msg} {each.hint}") for each in check_server()]


def test_every_primary_is_checked(nodes):
    assert faults(INDEX_REDIS_URL=nodes.url) == []
    last = nodes.servers[-1]
    for option, wrong, right, kind in [
        ("cluster-require-full-coverage", "yes", "no", "redis.coverage"),
        ("cluster-allow-reads-when-down", "yes", "no", "redis.cut_off"),
        ("maxmemory-policy", "allkeys-lru", "noeviction", "redis.eviction"),
    ]:
        last.client.config_set(option, wrong)
        ((found, is_serious, text),) = faults(INDEX_REDIS_URL=nodes.url)
        last.client.config_set(option, right)
        assert (found, is_serious) == (kind, kind == "redis.cut_off")
        assert f"`{option} {right}`" in text
    assert str(last.port) in text


def test_check_that_config_get_is_needed_for_says_when_it_cannot_be_made(nodes):
    last = nodes.servers[-1]
    last.do("ACL", "SETUSER", "default", "-config")
    try:
        found = faults(INDEX_REDIS_URL=nodes.url)
    finally:
        last.do("ACL", "SETUSER", "default", "+config")
    assert [each[:2] for each in found] == [
        ("redis.coverage_unchecked", False),
        ("redis.cut_off_unchecked", False),
    ]
    assert "cluster-allow-reads-when-down could not be checked" in found[1][2]


def test_url_of_the_wrong_kind_is_refused_with_the_right_one(nodes, settings):
    as_cluster = settings.REDIS_URL.replace("redis:", "redis+cluster:")
    for urls, words in [
        ({"REDIS_URL": nodes.url}, "Set INDEX_REDIS_URL to redis+cluster://"),
        ({"REDIS_URL": nodes.servers[0].url}, "Set INDEX_REDIS_URL to redis+cluster://"),
        ({"INDEX_REDIS_URL": nodes.servers[0].url}, "Write it as redis+cluster://"),
        ({"INDEX_REDIS_URL": as_cluster}, "is in standalone mode"),
        ({"INDEX_REDIS_URL": nodes.url + "?ssl_ca_certs=/ca"}, "scheme that starts rediss"),
    ]:
        ((_, is_serious, text),) = faults(**urls)
        assert is_serious
        assert words in text
