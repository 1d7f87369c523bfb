import pytest

from tests.console.staff import mode_path

AWKWARD = {
    "coins": 500,
    "rate": 0.1,
    "big": 2**70,
    "badge": "Gold: first class",
    "looks-like-a-number": "500",
    "looks_true": "true",
    "padded": " a\nb ",
    "empty": "",
    "nothing": None,
    "items": [{"id": "sword", "é": "</textarea>"}],
}


def tier(place=0, every="month", **fields):
    return {f"{every}-tiers-{place}-{name}": value for name, value in fields.items()}


def test_rewards_set_by_the_api_survive_the_form(manager, game):
    tiers = [
        {"id": "gold", "toRank": 1, "reward": AWKWARD},
        {"id": "eu", "fromRank": 2, "topPercent": 0.25, "scope": "eu", "reward": {"a: b": 1}},
        {"id": "rest", "topPercent": 100},
    ]
    before = game.mode(
        scopes=["eu"],
        schedules=[
            {"every": "all-time"},
            {"every": "week", "finalize": "auto", "rewards": tiers},
            {"every": "manual", "rewards": tiers[:1]},
            {"every": "day", "finalize": "manual"},
        ],
    )
    assert manager.submit(mode_path(game), title="Renamed").status_code == 302
    assert game.get("modes/solo") == before | {"title": "Renamed"}


def test_tiers_are_added_reordered_and_removed(manager, game):
    tiers = [{"id": "old", "toRank": 5}, {"id": "rest", "topPercent": 50}]
    game.mode(schedules=[{"every": "month", "rewards": tiers}])
    new = tier(2, id="first", last="3", ORDER="1", reward="coins: 500\r\nskin: Red fox")
    changes = new | tier(0, DELETE="on") | {"month-finalize": "manual"}
    unticked = tier(0, "day", id="half-filled")
    assert manager.submit(mode_path(game), **changes, **unticked).status_code == 302
    first = {"id": "first", "toRank": 3, "reward": {"coins": 500, "skin": "Red fox"}}
    assert game.get("modes/solo")["schedules"] == [
        {"every": "month", "finalize": "manual", "rewards": [first, tiers[1]]}
    ]


@pytest.mark.parametrize(
    ("fields", "at_fault"),
    [
        ({"id": "no spaces"}, "tiers-1-id"),
        ({"id": "gold"}, "rewards"),
        ({"from_rank": "9"}, "tiers-1-last"),
        ({"last": "2.5"}, "tiers-1-last"),
        ({"last": "1e30"}, "tiers-1-last"),
        ({"last": "101", "unit": "topPercent"}, "tiers-1-last"),
        ({"scope": "mars"}, "tiers-1-scope"),
        ({"reward": "coins: 1,000"}, "tiers-1-reward"),
        ({"reward": "500 coins"}, "tiers-1-reward"),
        ({"reward": '{"coins": }'}, "tiers-1-reward"),
        ({"reward": "rate: 0.12345678901234567890123"}, "tiers-1-reward"),
    ],
)
def test_refused_tier_names_the_field(manager, game, fields, at_fault):
    before = game.mode(schedules=[{"every": "month", "rewards": [{"id": "gold", "toRank": 1}]}])
    added = tier(1, **{"id": "silver", "last": "3", "ORDER": "0"} | fields)
    assert list(manager.refusal(mode_path(game), **added)) == [f"month-{at_fault}"]
    assert game.get("modes/solo") == before


def test_league_is_set_up_in_the_form_and_survives_it(manager, game):
    game.mode(schedules=[{"every": "week"}])
    typed = {"week-league_tiers": "bronze, gold", "week-group_size": "30", "week-promote": "5"}
    assert manager.submit(mode_path(game), **typed | {"week-relegate": "26"}).status_code != 302
    assert manager.submit(mode_path(game), **typed).status_code == 302
    assert manager.submit(mode_path(game), title="Renamed").status_code == 302
    league = {"tiers": ["bronze", "gold"], "groupSize": 30, "promote": 5, "relegate": 0}
    assert game.get("modes/solo")["schedules"] == [{"every": "week", "league": league}]
