from boards.models import Team
from console.screens.seasons import forecast
from tests.console.staff import grant, mode_path, mode_row, rows_of
from tests.support.seasons import end_season, start_season


def test_form_sets_keeps_and_clears_teams(manager, game):
    before = game.mode()
    assert list(manager.refusal(mode_path(game), teams="on", order="asc")) == ["best"]
    manager.submit(mode_path(game), teams="on", best="5")
    manager.submit(mode_path(game), title="War")
    assert game.get("modes/solo") == before | {"title": "War", "teams": {"best": 5}}
    manager.submit(mode_path(game), teams="")
    assert game.get("modes/solo")["teams"] is None


def test_team_leads_to_its_members_and_has_no_players_page(manager, game):
    game.mode(teams={})
    game.fill([game.event("ava", 5, teamId="red", playerName="Ava")], "solo:all-time:teams")
    boards = f"boards/board/{game.id}:solo:all-time"
    assert f"{boards}:team-red/" in manager.get(f"{boards}:teams/").content.decode()
    assert "Ava" in manager.read(f"{boards}:team-red/")
    team = Team.objects.get(game__slug=game.id, external_id="red")
    assert manager.get(f"boards/player/{team.id}/").status_code == 404


def test_finalize_screen_formats_scores_and_says_what_it_leaves_out(manager, game, monkeypatch):
    monkeypatch.setattr(forecast, "MAX_PRIZES_SHOWN", 1)
    tiers = [{"id": "cup", "toRank": 1, "scope": "teams"}, {"id": "medal", "toRank": 1}]
    start_season(game, tiers, teams={}, display={"score": {"prefix": "$"}})
    game.fill([game.event("ava", 1500, teamId="red")], "solo:S7:teams")
    page = manager.read(f"boards/season/{mode_row(game).seasons.get().id}/finalize/")
    assert all(text in page for text in ("$1,500", "S7:team-red/", "first 1 of 2 prizes"))


def test_forecast_of_a_revision_tells_a_team_from_a_player(manager, game):
    start_season(game, teams={})
    game.fill([game.event("ava", 5, teamId="red")], "solo:S7:teams")
    end_season(game)
    cup = {"id": "cup", "toRank": 1, "scope": "teams"}
    game.put("modes/solo", {"schedules": [{"every": "manual", "rewards": [cup]}]})
    grant(manager.user, "revise_season")
    season = mode_row(game).seasons.get()
    page = manager.read(f"boards/season/{season.id}/revise/?tiers=current")
    assert rows_of(page, "rewards") == ["Team red teams nothing cup rank 1"]
