"""What shared ranks mean for rewards, moderators, pages, the live feed and the index's upkeep."""

import re
from contextlib import closing

import pytest

from foundation.stores import redis
from tests.boards.test_export import export
from tests.boards.test_shared_ranks import RANKS, SCORES, play, ranks
from tests.support import stores
from tests.support.client import ANONYMOUS, body_of
from tests.support.commands import flowrank
from tests.support.live import Feed
from tests.support.moderating import decide, open_cases, try_to
from tests.support.seasons import SEASON, end_season, every_page
from tests.support.waiting import eventually

TIERS = [
    {"id": "gold", "toRank": 1},
    {"id": "silver", "fromRank": 2, "toRank": 2},
    {"id": "bronze", "fromRank": 3, "toRank": 3},
    {"id": "badge", "topPercent": 60},  # Five of eight, and the fifth ties with two more.
]


@pytest.mark.parametrize(("ranking", "fourth"), [("competition", "badge"), ("dense", "bronze")])
def test_all_who_tie_get_the_same_reward(game, tmp_path, ranking, fourth):
    play(game, ranking, rewards=TIERS)
    exported = export(game, tmp_path / "board.csv")
    end_season(game)
    grants = every_page(game, f"{SEASON}/rewards", "rewards", limit=2)
    tiers = ["gold", "silver", "silver", fourth, "badge", "badge", "badge"]
    expected = list(zip(SCORES, RANKS[ranking], tiers, strict=False))
    assert [(each["playerId"], each["rank"], each["tierId"]) for each in grants] == expected
    assert game.get("players/c/rewards")["rewards"] == [grants[2]]
    results = every_page(game, f"{SEASON}/results", "entries", limit=2)
    assert [each["rank"] for each in results] == RANKS[ranking]
    assert list(map(int, re.findall(r"^(\d+),", exported, re.MULTILINE))) == RANKS[ranking]

    decide(game, "ban", playerId="a", correctFinal=True)
    eventually(lambda: game.get(f"{SEASON}/results")["revision"] == 2)
    changes = game.get(f"{SEASON}/changes")["changes"]
    moves = [(c["playerId"], c["previousRank"], c["rank"], c["tierId"]) for c in changes]
    third = ("d", 4, 3, "bronze") if ranking == "competition" else ("d", 3, 2, "silver")
    assert set(moves[:4]) == {("a", 1, None, None), ("b", 2, 1, "gold"), ("c", 2, 1, "gold"), third}


@pytest.mark.parametrize("ranking", RANKS)
def test_previews_and_patches_match_what_a_decision_does(game, ranking):
    play(game, ranking)
    decisions = [
        ("ban", "b", {"playerId": "b"}),  # Leaves a tie.
        ("correct", "a", {"eventId": "e1", "score": 0}),  # Empties one, and joins another.
        ("correct", "g", {"eventId": "e7", "score": 500}),  # Begins one.
    ]
    with closing(Feed(game, "websocket", top=10, patches="true")) as feed:
        feed.change()
        for action, player, body in decisions:
            before = dict(ranks(game.top()))
            (move,) = body_of(try_to(game, action, params={"dryRun": "true"}, **body))["moves"]
            decide(game, action, **body)
            feed.change()
            after = dict(ranks(feed.views["top"]))
            assert after == dict(ranks(game.top()))
            assert (move["previousRank"], move["rank"]) == (before[player], after.get(player))
            rises = sum(before[each] - after[each] for each in after if each != player)
            assert move["othersMovingUp"] == rises


def test_review_and_public_pages_take_in_whole_ties(game):
    play(game, "competition", public=True)
    html = game.call("GET", f"/boards/{game.id}:solo", by=ANONYMOUS, rank=3, rows=2).text
    assert re.findall(r'<tr data-key="(\w)" data-rank="(\d)"', html) == [("d", "4"), ("e", "5")]
    assert re.findall(r"place=(\d)#standings", html) == ["2", "6"]
    game.put("modes/solo", {"schedules": [{"every": "manual", "reviewTop": 2}]})
    end_season(game, "review")
    eventually(lambda: sorted(each["playerId"] for each in open_cases(game)) == ["a", "b", "c"])


def test_damaged_ties_are_found_and_rebuilt(game, no_patrol):
    play(game, "dense")
    expected, board = list(zip(SCORES, RANKS["dense"], strict=True)), f"{game.id}:solo:S7"
    assert flowrank("verify", board)[0] == 0
    old = stores.layout_of(game)
    with redis.client().pipeline() as together:
        together.zpopmax(old.ties_key).zadd(old.ties_key, {b"\0" * 8: 0}).execute()
    status, said = flowrank("verify", board)
    assert (status, "dense ranks" in said) == (1, True)
    flowrank("rebuild", board)
    assert ranks(game.around("h", radius=1)) == expected[-2:]
    assert not redis.client().exists(old.ties_key)

    redis.client().delete(stores.layout_of(game).ties_key)
    assert ranks(game.around("h", radius=1)) == expected[-2:]
    eventually(lambda: redis.client().zcard(stores.layout_of(game).ties_key) == 5)
