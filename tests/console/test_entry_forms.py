from boards.models import Season
from tests.console.staff import mode_path, rows_of
from tests.support.seasons import SEASON, start_season


def test_formats_set_in_the_form_show_on_the_board_beside_metadata(manager, game):
    display = {"tiebreaks": {"speed": {"suffix": " km/h"}}}
    game.mode(tiebreaks=[{"name": "speed"}], display=display)
    assert manager.submit(mode_path(game), score_style="time milliseconds").status_code == 302
    lap = {"style": "time", "unit": "milliseconds"}
    assert game.get("modes/solo")["display"] == display | {"score": lap}
    game.submit("ava", 83456, tiebreaks=[212], metadata={"car": "<b>GT3"})
    (row,) = rows_of(manager.read(f"boards/board/{game.id}:solo/"))
    assert all(text in row for text in ("1:23.456", "212 km/h", "&lt;b&gt;GT3"))


def test_season_form_makes_a_tournament_and_keeps_it(manager, game):
    start_season(game)
    path = f"boards/season/{Season.objects.get(mode__game__slug=game.id).id}/change/"
    assert manager.submit(path, max_attempts="3", requires_entry="on").status_code == 302
    assert manager.submit(path).status_code == 302
    season = game.get(SEASON)
    assert (season["maxAttempts"], season["requiresEntry"]) == (3, True)
