"""Countries are those of ISO 3166-1 and Kosovo, and no score is lost over one."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.client import body_of, problem_of, scores


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def country_of(game, player_id="ava"):
    return game.get(f"players/{player_id}")["country"]


@pytest.mark.parametrize("unknown", ["XX", "DEU", "ÉÉ", "ß", "\ud800", 49, {}])
def test_a_score_counts_without_its_unknown_country(game, unknown):
    game.mode(policy="cumulative")
    assert "countryIgnored" not in game.submit("ava", 1, country="DE")
    assert game.submit("ava", 1, country=unknown)["countryIgnored"]
    assert (scores(game.top()), country_of(game)) == ([("ava", 2)], "DE")


def test_an_older_event_gives_a_first_country_but_never_one_that_was_cleared(game):
    game.mode()
    game.player("ava", name="Ava")
    body_of(game.post(game.event("ava", 1, ago(hours=2), country="uk", playerName="Old")), 202)
    assert (game.get("players/ava")["name"], country_of(game)) == ("Ava", "GB")
    game.player("ava", country=None)
    body_of(game.post(game.event("ava", 1, ago(hours=1), country="DE")), 202)
    assert country_of(game) is None


def test_uk_means_gb_wherever_a_country_is_given(game):
    tier = {"id": "home", "toRank": 1, "scope": "country-UK"}
    saved = game.mode(countryBoards=True, schedules=[{"every": "day", "rewards": [tier]}])
    assert saved["schedules"][0]["rewards"][0]["scope"] == "country-GB"
    assert game.player("ava", country="uk")["country"] == "GB"
    for score, (player_id, country) in enumerate({"ava": None, "ben": "UK", "cy": "GB"}.items()):
        game.submit(player_id, score, country=country)
    answer = game.top("solo:today:country-UK")
    assert answer["boardId"].endswith(":country-GB")
    assert scores(answer) == [("cy", 2), ("ben", 1), ("ava", 0)]


def test_an_unknown_country_is_refused_where_no_score_is_at_stake(game):
    game.mode(countryBoards=True)
    assert game.player("ava", country="XK")["country"] == "XK"
    assert problem_of(game.call("PUT", "players/ava", {"country": "XX"}))[::2] == (400, "country")
    assert problem_of(game.read("solo:all-time:country-XX", "top")) == (404, "board_not_found")
    paying = {"every": "day", "rewards": [{"id": "home", "toRank": 1, "scope": "country-XX"}]}
    refused = game.call("PUT", "modes/solo", {"schedules": [paying]})
    assert problem_of(refused)[::2] == (400, "schedules[0].rewards[0].scope")
