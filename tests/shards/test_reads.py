"""Deep pages, uneven shards, approximate ranks and the live feed."""

import random
from contextlib import closing
from unittest import mock
from zlib import crc32

import pytest

from boards.reads.sources import shard_calls, shards
from foundation.stores import redis
from tests.support import stores
from tests.support.client import ANONYMOUS, problem_of
from tests.support.live import Feed
from tests.support.sharded import await_shards, events_of, sharded, shown

PLAYERS = [f"p{number}" for number in range(1500)]


def ranked(scores):
    best_first = sorted(scores.items(), key=lambda each: -each[1])
    return [(rank, *each) for rank, each in enumerate(best_first, 1)]


@pytest.mark.parametrize("count", [5, 64])
def test_pages_are_exact_though_each_shard_holds_one_stretch_of_the_board(game, count):
    scores = {each: crc32(each.encode()) % count * 10_000 + n for n, each in enumerate(PLAYERS)}
    expected = ranked(scores)
    sharded(game, scores, count)
    with stores.as_if_large():
        for rank in (1, 200, 201, 202, 777, 1201, 1490, 1500, 1501, 10**12):
            page = game.top(fromRank=rank, limit=60)
            assert shown(page["entries"]) == expected[rank - 1 :][:60]
        last = game.top(fromRank=1500)
        back = game.pages(first=last, follow="previousCursor", limit=400)
        assert [each for page in back[::-1] for each in shown(page["entries"])] == expected
        around = game.around(expected[700][1], radius=100)
        assert shown(around["entries"]) == expected[600:801]
        game.befriend(*PLAYERS[:900])
        friends = game.friends(playerId="p0", limit=1000)["entries"]
        assert shown(friends) == [each for each in expected if int(each[1][1:]) < 900]


def test_approximate_rank_is_within_its_bound_and_counts_nothing(game):
    chance = random.Random(1)
    scores = dict(zip(PLAYERS, chance.sample(range(10**6), len(PLAYERS)), strict=True))
    sharded(game, scores, 2, public=True)

    def estimates(places):
        for rank, player, score in (ranked(scores)[place] for place in places):
            answer = game.rank(player, accuracy="approximate")
            assert (answer["accuracy"], answer["entry"]["score"]) == ("approximate", score)
            assert abs(answer["entry"]["rank"] - rank) <= answer["errorBound"] <= 0.06 * rank
            yield answer["errorBound"]

    with stores.as_if_large():
        assert list(estimates([0, 3])) == [0, 0]
        with mock.patch.object(shards.Shards, "count_before", side_effect=AssertionError):
            assert any(list(estimates(range(1499, 700, -20))))
        # More than lie between two landmarks, so the bound must allow for them.
        risen = {player: 10**6 + rank for rank, player, _ in ranked(scores)[-40:]}
        scores |= risen
        game.fill(events_of(game, risen))
        assert max(estimates(range(1499, 0, -30))) >= len(risen)

        exact, last = game.rank(ranked(scores)[-1][1]), ranked(scores)[-1]
        assert (exact["accuracy"], shown([exact["entry"]])) == ("exact", [last])
        assert "errorBound" not in exact
        game.player(last[1], visibility="private")
        game.settle()
        hidden = game.rank(last[1], accuracy="approximate", by=ANONYMOUS)
        assert (hidden["entry"], hidden["errorBound"]) == (None, 0)


def test_reads_send_no_metadata_back_to_the_shards(game):
    game.mode(shards=2)
    game.fill([game.event(f"p{n}", n, metadata={"car": "crimson"}) for n in range(600)])
    await_shards(game, 2)
    watched = mock.patch.object(shard_calls, "_READ_SHARD", wraps=shard_calls._READ_SHARD)
    with stores.as_if_large(), watched as script:
        assert shown(game.players(["p0", "p599"])["entries"]) == [(1, "p599", 599), (600, "p0", 0)]
        assert shown(game.around("p0", radius=1)["entries"]) == [(599, "p1", 1), (600, "p0", 0)]
        assert shown(game.top(fromRank=500, limit=1)["entries"]) == [(500, "p100", 100)]
        for accuracy in ("exact", "approximate"):
            assert game.rank("p599", accuracy=accuracy)["entry"]["rank"] == 1
    assert script.command.called
    assert "crimson" not in str(script.command.call_args_list)


def test_approximate_rank_on_a_plain_board_is_the_true_one(game):
    game.mode()
    game.fill(events_of(game, {"ava": 2, "bo": 1}))
    answer = game.rank("bo", accuracy="approximate")
    assert (answer["entry"]["rank"], answer["errorBound"]) == (2, 0)
    refused = game.read("solo", "players/bo/rank", accuracy="roughly")
    assert problem_of(refused) == (400, "invalid_request", "accuracy")


def test_live_views_follow_a_sharded_board(game):
    sharded(game, {f"p{number}": number for number in range(40)})
    game.befriend("p5", "p6", "p30")
    options = {"top": 3, "player": "p5", "radius": 1, "friends": "true", "patches": "true"}
    with stores.as_if_large(), closing(Feed(game, "websocket", **options)) as feed:
        feed.until(lambda _: len(feed.views) == 3)
        version = game.submit("p6", 100)["standings"][0]["rankingVersion"]
        feed.until(lambda _: {each["rankingVersion"] for each in feed.views.values()} == {version})
    assert {view: shown(body["entries"]) for view, body in feed.views.items()} == {
        "top": [(1, "p6", 100), (2, "p39", 39), (3, "p38", 38)],
        "around": [(34, "p7", 7), (35, "p5", 5), (36, "p4", 4)],
        "friends": [(1, "p6", 100), (11, "p30", 30), (35, "p5", 5)],
    }


def test_damaged_landmark_fails_no_approximate_rank(game, workers):
    sharded(game, {f"p{number}": number for number in range(40)}, 2)
    with workers.paused(), stores.as_if_large():
        for shard in stores.layout_of(game).shards:
            damage = redis.client().pipeline().zpopmin(shard.members_key)
            damage.zadd(shard.members_key, {b"\0junk": 0}).execute()
        answer = game.rank("p0", accuracy="approximate")
        for shard in stores.layout_of(game).shards:  # Later tests open every board in the console.
            redis.client().zrem(shard.members_key, b"\0junk")
    assert answer["entry"]["rank"] == 40
