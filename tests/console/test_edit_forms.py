"""The forms of modes and seasons: effects first, no stale saves, and errors in their own words."""

import csv
import io
import json
from html import unescape

import pytest

from boards import audit
from boards.access.keys import limit_key
from boards.models import ApiKey
from boards.rules.games import save_game
from tests.console.staff import Page, mode_path, mode_row, rows_of
from tests.support.moderating import decide
from tests.support.receiver import idle_webhook

MANUAL = [{"every": "manual"}]
TRAIL = "boards/auditentry/"
ADD_SEASON = "boards/season/add/"


def season_path(game, page, slug="cup"):
    return f"boards/season/{mode_row(game).seasons.get(slug=slug).id}/{page}/"


def test_a_loss_is_shown_first_and_only_what_was_shown_is_saved(manager, game):
    game.mode(scopes=["eu", "na"])
    game.submit("ava", 1, scopeId="eu")
    path = mode_path(game)
    shown = manager.submit(path, scopes="na")
    assert "The scope eu has 1 board of 1 player" in shown.text
    sent = Page(shown.text).values
    assert "Not saved yet" in manager.post_form(path, **sent | {"scopes": ""}).text
    assert game.get("modes/solo")["scopes"] == ["eu", "na"]
    assert manager.post_form(path, **sent).status_code == 302
    assert game.get("modes/solo")["scopes"] == ["na"]

    shown = manager.submit(path, scopes="", public="on")
    game.submit("ben", 1, scopeId="na")
    manager.post_form(path, **Page(shown.text).values)
    assert "what the change affects" in manager.read(path)
    assert game.get("modes/solo")["scopes"] == ["na"]


def test_unticking_manual_is_refused_until_its_mistaken_season_is_deleted(manager, game):
    game.mode(schedules=[{"every": "month"}, *MANUAL])
    game.put("modes/solo/seasons/cup", {"startsAt": "2100-01-01T00:00:00Z", "requiresEntry": True})
    game.put("modes/solo/seasons/cup/entrants/ava", {})
    assert "not final: cup." in manager.refusal(mode_path(game), manual="")["schedules"]
    assert "list of 1 entrant is deleted" in manager.read(season_path(game, "delete"))
    assert manager.submit(season_path(game, "delete")).status_code == 302
    assert manager.submit(mode_path(game), manual="").status_code == 302


def test_a_stale_form_never_undoes_or_deletes_a_colleagues_work(sign_in, game):
    game.mode(schedules=MANUAL)
    game.put("modes/solo/seasons/cup", {"startsAt": "2100-01-01T00:00:00Z"})
    one, other = sign_in(), sign_in()
    season, mode = season_path(game, "change"), mode_path(game)
    stale = {
        season: {"max_attempts": "9"},
        season_path(game, "delete"): {},
        mode: {"title": "Mine"},
        mode.replace("change", "delete"): {"confirm": "solo"},
    }
    opened = {path: Page(one.read(path)).values | sent for path, sent in stale.items()}
    assert other.submit(season, max_attempts="3").status_code == 302
    assert other.submit(mode, title="Theirs").status_code == 302
    for path, sent in opened.items():
        assert one.post_form(path, **sent).headers["location"] == f"/admin/{path}"
        assert "Nothing was done" in one.read(path)
    assert game.get("modes/solo")["title"] == "Theirs"
    assert game.get("modes/solo/seasons/cup")["maxAttempts"] == 3


def test_clearing_a_running_cap_is_shown_first(manager, game):
    game.mode(schedules=MANUAL)
    game.put("modes/solo/seasons/cup", {"startsAt": "2020-01-01T00:00:00Z", "maxAttempts": 3})
    game.submit("ava", 1)
    shown = manager.submit(path := season_path(game, "change"), max_attempts="")
    assert "loses its cap of 3 attempts" in shown.text
    assert game.get("modes/solo/seasons/cup")["maxAttempts"] == 3
    manager.post_form(path, **Page(shown.text).values)
    assert "maxAttempts" not in game.get("modes/solo/seasons/cup")


def test_errors_are_on_the_right_field_in_the_forms_words(manager, game):
    game.mode(schedules=MANUAL)
    league = {"manual-league_tiers": "Bronze, Gold"}
    tier = {"manual-tiers-0-id": "gold", "manual-tiers-0-last": "2"}
    for sent, field, words in [
        ({"manual-league_tiers": "Bronze, Grand Master"}, "manual-league_tiers", "Grand_Master"),
        (league, "manual-promote", "Promoted must be at least 1"),
        (league | {"manual-promote": "40", "manual-relegate": "40"}, "manual-relegate", "“Group s"),
        (league | {"manual-promote": "5000"}, "manual-promote", "Promoted must be at most 1000."),
        (tier | {"manual-tiers-0-from_rank": "5"}, "manual-tiers-0-last", "than “From rank”."),
        ({"min_score": "2,000", "max_score": "1,000"}, "max_score", "“Lowest plausible score”"),
        ({"week": "on", "week_interval": "2000"}, "week_interval", "weeks must be at most 1000."),
    ]:
        errors = manager.refusal(mode_path(game), **sent)
        assert list(errors) == [field]
        assert words in errors[field]
    dates = {"starts_at": "2100-02-01T00:00", "ends_at": "2100-01-01T00:00"}
    errors = manager.refusal(ADD_SEASON, mode=mode_row(game).id, season_id="S1", **dates)
    assert errors == {"ends_at": "End must be later than “Start”."}


def test_a_new_season_is_for_the_mode_whose_list_was_open(manager, game):
    for mode in ("duo", "solo"):
        game.mode(mode, schedules=MANUAL)
    link = f"{ADD_SEASON}?game={game.id}&mode=solo"
    assert link in unescape(manager.read("boards/season/", game=game.id, mode="solo"))
    assert Page(manager.read(link)).values["mode"] == str(mode_row(game).id)
    assert Page(manager.read(ADD_SEASON, game=game.id)).values["mode"] == ""


@pytest.mark.parametrize("typed", ["2100-01-01T08:23", "2100-01-01T08:23:41"])
def test_a_season_can_start_where_the_last_one_was_closed(manager, game, typed):
    game.mode(schedules=MANUAL)
    end = "2100-01-01T08:23:41.500000Z"
    game.put("modes/solo/seasons/cup", {"startsAt": "2099-01-01T00:00:00Z", "endsAt": end})
    assert Page(manager.read(season_path(game, "change"))).values["ends_at"] == end[:19]
    manager.submit(ADD_SEASON, mode=mode_row(game).id, season_id="S2", starts_at=typed)
    assert game.get("modes/solo/seasons/S2")["startsAt"] == end


def test_a_key_cannot_be_limited_to_what_does_not_exist(manager, game):
    game.mode(scopes=["eu"])
    game.mode("duo")
    for limits, field in [
        ({"modes": "sol"}, "modes"),
        ({"scopes": "na"}, "scopes"),
        ({"modes": "duo", "scopes": "eu"}, "scopes"),
    ]:
        assert list(manager.refusal("boards/apikey/add/", game=game.id, **limits)) == [field]
    manager.submit("boards/apikey/add/", game=game.id, scopes="eu, global")
    assert ApiKey.objects.filter(game__slug=game.id).exclude(scopes=[]).count() == 1


def test_the_audit_page_and_its_csv_show_old_and_new_values(manager, game):
    def schedules(coins):
        return [{"every": "manual", "rewards": [{"id": "gold", "toRank": 1, "reward": coins}]}]

    game.mode(schedules=schedules({"coins": 9}))
    game.mode(schedules=schedules({"coins": 90000}))
    for cap in (3, None):
        game.put("modes/solo/seasons/cup", {"startsAt": "2100-01-01T00:00:00Z", "maxAttempts": cap})
    for action, field, old, new in [
        ("mode.update", "schedules[manual].rewards[gold].reward.coins", 9, 90000),
        ("season.update", "maxAttempts", 3, None),
    ]:
        [row] = rows_of(manager.read(TRAIL, game=game.id, action=action))
        assert f"{field}: {old} → {json.dumps(new)}" in row
        text = manager.read(f"{TRAIL}export/", game=game.id, action=action)
        [line] = csv.DictReader(io.StringIO(text))
        assert [json.loads(line[side]) for side in ("before", "after")] == [
            {field: old},
            {field: new},
        ]


def test_every_kind_of_change_keeps_its_old_value(manager, game):
    game.mode(schedules=MANUAL)
    game.put("modes/solo/seasons/cup", {"startsAt": "2020-01-01T00:00:00Z"})
    assert game.call("POST", "modes/solo/seasons/cup/transitions", {"to": "closed"}).is_success
    row = mode_row(game).game
    save_game(audit.COMMAND_LINE, game.id, "Arena")
    limit_key(audit.COMMAND_LINE, row, game.keys["server"], 5)
    idle_webhook(game, "main", "msg_1")
    game.put("webhooks/main", {"types": ["season.finalized"]})
    assert game.call("DELETE", "modes/solo", confirm="solo").is_success
    for action, shown in [
        ("season.closed", 'state: "open" → "closed"'),
        ("season.closed", 'endsAt: null → "20'),
        ("game.update", 'title: "" → "Arena"'),
        ("key.limit", "rate: null → 5"),
        ("webhook.update", 'types: [] → [ "season.finalized" ]'),
        ("mode.delete", 'policy: "highest" → null'),
    ]:
        assert shown in unescape(rows_of(manager.read(TRAIL, game=game.id, action=action))[0])


def test_a_trailing_space_finds_the_player_unless_somebody_has_that_id(manager, game, new_game):
    new_game().player("ava ")  # Another game's player does not count.
    game.mode()
    for player in ("ava", "ben", "ben "):
        game.submit(player, 1)
    for player in ("ava", "ben "):
        decide(game, "ban", playerId=player, reason=f"Banned [{player}]")
    assert "[ava]" in manager.read(TRAIL, game=game.id, player="ava ")
    assert "[ben ]" in manager.read(TRAIL, game=game.id, player="ben ")
    around = manager.read(f"boards/board/{game.id}:solo/entries/", player=" ben")
    assert '"playerId":"ben"' in around
