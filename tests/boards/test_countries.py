"""Countries are those of ISO 3166-1 and Kosovo, and no score is lost over one."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.client import body_of, scores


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
