"""Patches, and resuming."""

import json
import random
from unittest import mock

import msgspec
import pytest

from boards.live import patches, resuming
from foundation.stores import redis
from tests.support.client import ids, scores
from tests.support.live import patched


@pytest.fixture
def board(game):
    game.mode()
    game.fill([game.event(f"p{score}", score) for score in range(10, 100, 10)])


@pytest.mark.parametrize("seed", range(20))
def test_steps_turn_any_list_into_any_other(seed):
    chance = random.Random(seed)

    def some_entries():
        names = chance.choices([None, None, "a,b", *"cdefghij"], k=chance.randrange(12))
        ranks = sorted(chance.choices(range(1, 15), k=len(names)))
        return [{"rank": rank, "playerId": name} for rank, name in zip(ranks, names, strict=True)]

    old, new = some_entries(), some_entries()
    old_raw, new_raw = (patches.split(msgspec.json.encode(each)) for each in (old, new))
    steps = patches.steps(patches.hashes_of(old_raw), patches.hashes_of(new_raw), new_raw)
    assert patched(old, json.loads(msgspec.json.encode(steps))) == new


def test_patch_sends_only_the_entry_that_changed(game, board, watch):
    feed = watch(top=5, patches="true")
    assert feed.next()["type"] == "snapshot"
    game.submit("p60", 85)
    patch = feed.change()
    assert patch["steps"] == [
        {"from": 0, "count": 1, "shift": 0},
        {"entry": game.rank("p60")["entry"]},
        {"from": 1, "count": 2, "shift": 1},
        {"from": 4, "count": 1, "shift": 0},
    ]
    assert feed.views["top"] | {"asOf": 0} == game.top(limit=5) | {"asOf": 0}


def test_resuming_brings_what_each_view_missed(game, board, watch):
    views = {"top": 2, "player": "p20", "radius": 1, "patches": "true"}
    feed = watch(**views)
    feed.next(), feed.next()
    feed.close()
    game.submit("p10", 25)
    game.submit("p30", 35)
    feed = watch(after=feed, **views)
    assert [(each["type"], each.get("view")) for each in (feed.next(), feed.next())] == [
        ("patch", "around"),
        ("status", None),
    ]
    assert feed.views["around"]["entries"] == game.around("p20", radius=1)["entries"]
    game.submit("p80", 95)
    assert feed.change()["type"] == "patch"
    assert scores(feed.views["top"]) == [("p80", 95), ("p90", 90)]


def test_resuming_after_the_outline_has_gone_brings_a_snapshot(game, board, watch):
    feed = watch(top=1, patches="true")
    feed.next()
    feed.close()
    game.submit("p10", 100)
    digest = feed.resume.partition("-")[2]
    assert 0 < redis.client().ttl(f"fr:resume:{digest}") <= resuming.KEPT_SECONDS
    redis.client().delete(f"fr:resume:{digest}")
    first = watch(after=feed, top=1, patches="true").next()
    assert (first["type"], ids(first)) == ("snapshot", ["p10"])


def test_outlines_past_the_budget_are_not_kept(game, board, watch_socket):
    with mock.patch.object(resuming, "MAX_BYTES_A_SECOND", -1):
        feed = watch_socket(top=1, patches="true")
        feed.next()
        feed.close()
        game.submit("p10", 100)
        assert watch_socket(after=feed, top=1, patches="true").next()["type"] == "snapshot"


@pytest.mark.parametrize("other", [{"top": 3}, {"player": "p90"}, {"top": 2, "player": "p90"}])
def test_resume_of_other_views_brings_a_snapshot(game, board, watch_socket, other):
    feed = watch_socket(top=2, patches="true")
    feed.next()
    assert watch_socket(after=feed, patches="true", **other).next()["type"] == "snapshot"


def test_resume_that_makes_no_sense_brings_a_snapshot(game, board, watch_socket):
    for junk in ("x", ".", "1-" + "0" * 24, "é" * 500, "f" * 99 + "-"):
        assert watch_socket(patches="true", since=junk).next()["type"] == "snapshot"


def test_client_without_patches_always_starts_with_a_snapshot(game, board, watch):
    feed = watch()
    feed.next()
    assert watch(after=feed).next()["type"] == "snapshot"
