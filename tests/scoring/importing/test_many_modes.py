"""One file fills many modes, each by its own rules."""

from decimal import Decimal

from tests.scoring.importing.conftest import run_import
from tests.support.client import scores

DATED = "--achieved-at=2024-01-15"


def test_each_row_goes_to_its_mode(game, import_file):
    game.mode("solo", tiebreaks=[{"name": "kills"}, {"name": "deaths"}])
    game.mode("duo", tiebreaks=[{"name": "deaths"}])
    game.mode("luigi-raceway", policy="fastest", decimals=3)
    rows = ["solo,ava,5,1,2", "Luigi Raceway,ava,1:23.456", "duo,ben,7,,3", "trio,cat,1"]
    rows += ["solo,ben,x,1,2", ",dev,1", "duo,eve,1,4,4", "luigi/raceway,fay,1"]
    content = "\n".join(["modeId,playerId,score,kills,deaths", *rows])
    result = import_file(content, DATED, mode=None)
    assert sorted(result.refusals) == [5, 6, 7, 8, 9]
    assert "has no mode 'trio'" in result.refusals[5]
    assert "both stand for the mode" in result.refusals[9]
    assert f"{game.id}:solo: 1 accepted, 0 duplicates, 1 refused" in result.out
    assert "In no mode: 4 refused" in result.out
    assert [game.top(mode)["entries"][0]["tiebreaks"] for mode in ("solo", "duo")] == [[1, 2], [3]]
    assert scores(game.top("luigi-raceway")) == [("ava", Decimal("83.456"))]


def test_naming_one_mode_suggests_naming_none(game, import_file):
    for mode in ("solo", "duo"):
        game.mode(mode, policy="cumulative")
    first = import_file("modeId,playerId,score\nsolo,ava,5\nduo,ben,7\n", DATED)
    assert first.counts == (1, 0, 1)
    assert run_import(*first.commands[0]).exit_code == 0
    assert [scores(game.top(mode)) for mode in ("solo", "duo")] == [[("ava", 5)], [("ben", 7)]]


def test_file_without_the_column_needs_a_mode(game, import_file):
    game.mode()
    stopped = import_file("playerId,score\nava,5\n", DATED, mode=None)
    assert "no modeId column" in stopped.err
    assert run_import(*stopped.commands[0]).counts == (1, 0, 0)


def test_column_of_modes_is_suggested_whatever_its_heading(game, import_file):
    for mode in ("luigi-raceway", "moo-farm"):
        game.mode(mode, policy="fastest", decimals=2)
    content = "Track,Player,Time\nLuigi Raceway,ava,2M 12.99S\nMoo Farm,ava,1M 40.1S\n"
    assert run_import(*import_file(content, mode=None).commands[0]).exit_code == 0
    assert scores(game.top("moo-farm")) == [("ava", Decimal("100.1"))]


def test_unreadable_row_keeps_every_modes_past_open(game, import_file):
    game.mode(schedules=[{"every": "month"}])
    content = 'modeId,playerId,score\nsolo,ava,5\n"solo"x,ben,7\n'
    assert "Not finalized" in import_file(content, DATED, "--backfill", mode=None).out
