"""Reward tiers, grants and revisions."""

import pytest

from tests.support.client import ids, problem_of
from tests.support.moderating import decide
from tests.support.seasons import SEASON, end_season, every_page, revise, start_season

TIERS = [
    {"id": "gold", "toRank": 1, "reward": {"gems": 500, "price": 9.99}},
    {"id": "silver", "fromRank": 2, "toRank": 3, "reward": {"gems": 100}},
    {"id": "top-quarter", "topPercent": 25},
    {"id": "eu-champion", "scope": "eu", "toRank": 1},
]


@pytest.fixture
def final(game):
    """Players p1 to p18 in that order. The even ones played in eu."""
    start_season(game, TIERS, scopes=["eu"])
    game.fill(
        [game.event(f"p{n}", 100 - n, scopeId="global" if n % 2 else "eu") for n in range(1, 19)]
    )
    end_season(game)
    return game


def grants(game, **params):
    return every_page(game, f"{SEASON}/rewards", "rewards", **params)


def winners(game, **params):
    return [(grant["tierId"], grant["playerId"]) for grant in grants(game, **params)]


@pytest.mark.parametrize("limit", [1, 2, 4, 100])
def test_each_player_gets_the_first_tier_that_fits_on_each_board(final, limit):
    assert winners(final, limit=limit) == [
        ("gold", "p1"),
        ("silver", "p2"),
        ("silver", "p3"),
        ("top-quarter", "p4"),
        ("top-quarter", "p5"),  # A quarter of 18 is rounded up.
        ("eu-champion", "p2"),
    ]


def test_grant_is_the_same_by_season_and_by_player(final):
    by_season = [grant for grant in grants(final) if grant["playerId"] == "p2"]
    by_player = every_page(final, "players/p2/rewards", "rewards", limit=1, by=final.token("p2"))
    assert sorted(by_player, key=str) == sorted(by_season, key=str)
    assert len({grant["grantId"] for grant in grants(final)}) == 6
    assert final.get("players/p18/rewards")["rewards"] == []
    assert '"reward":{"gems":500,"price":9.99}' in final.call("GET", "players/p1/rewards").text


def test_tiers_are_fixed_at_finalizing(final):
    before = grants(final)
    final.put("modes/solo", {"schedules": [{"every": "manual", "rewards": []}]})
    assert grants(final) == before
    revise(final)
    assert grants(final) == [grant | {"revision": 2} for grant in before]
    assert final.get(f"{SEASON}/changes")["changes"] == []
    first, second = (final.get(f"{SEASON}/results", revision=number) for number in (1, 2))
    assert first["checksum"] == second["checksum"]


def test_revision_can_take_corrected_tiers(final):
    tiers = [{"id": "gold", "toRank": 2}]
    final.put("modes/solo", {"schedules": [{"every": "manual", "rewards": tiers}]})
    revise(final, useCurrentRewards=True)
    assert winners(final) == [("gold", "p1"), ("gold", "p2")]
    assert grants(final)[0]["grantId"] == grants(final, revision=1)[0]["grantId"]
    assert len(grants(final, revision=1)) == 6


@pytest.mark.parametrize("state", ["finalized", "archived"])
def test_revision_keeps_the_old_results_and_lists_what_changed(final, state):
    end_season(final, until=state)
    version = final.top("solo:S7")["rankingVersion"]
    decide(final, "invalidate", eventId="e1")
    revise(final, reason="p1 was removed")
    old, new = (final.get(f"{SEASON}/results", revision=number, limit=2) for number in (1, 2))
    assert (ids(old), ids(new)) == (["p1", "p2"], ["p2", "p3"])
    assert old["checksum"] != new["checksum"]
    assert final.get(f"{SEASON}/results")["revision"] == 2
    changes = every_page(final, f"{SEASON}/changes", "changes", limit=3)
    assert [(each["playerId"], each["previousTierId"], each["tierId"]) for each in changes] == [
        ("p2", "silver", "gold"),
        ("p1", "gold", None),
        ("p4", "top-quarter", "silver"),
        ("p6", None, "top-quarter"),
    ]
    latest = final.get(f"{SEASON}/revisions")["revisions"][0]
    assert (latest["reason"], latest["changeCount"]) == ("p1 was removed", 4)
    assert final.get("players/p1/rewards")["rewards"] == []
    assert problem_of(final.call("GET", f"{SEASON}/results", revision=3)) == (404, "not_found")
    if state == "archived":
        top = final.top("solo:S7", limit=1)
        assert (ids(top), top["rankingVersion"] > version) == (["p2"], True)


def test_season_without_scores_is_final_and_empty(game):
    start_season(game, TIERS[:3])
    end_season(game, until="archived")
    assert game.get(f"{SEASON}/results")["playerCount"] == 0
    assert grants(game) == game.top("solo:S7")["entries"] == []


@pytest.mark.parametrize(
    ("tier", "field"),
    [
        ({"id": "a"}, ""),
        ({"id": "a", "toRank": 1, "topPercent": 1}, ""),
        ({"id": "a", "fromRank": 3, "toRank": 2}, ".toRank"),
        ({"id": "a", "topPercent": 101}, ".topPercent"),
        ({"id": "a b", "toRank": 1}, ".id"),
        ({"id": "a", "toRank": 1, "scope": "mars"}, ".scope"),
        ({"id": "a", "toRank": 1, "reward": {"note": "\0"}}, ".reward"),
        ({"id": "a", "toRank": 1, "reward": {"note": "x" * 2048}}, ".reward"),
    ],
)
def test_bad_tier_is_refused_by_name(game, tier, field):
    rules = {"policy": "highest", "schedules": [{"every": "week", "rewards": [tier]}]}
    refused = game.call("PUT", "modes/solo", rules)
    assert problem_of(refused) == (400, "invalid_request", f"schedules[0].rewards[0]{field}")
