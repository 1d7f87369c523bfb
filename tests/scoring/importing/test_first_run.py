"""A dry run shows what would happen, and a run that fails prints a command that works."""

import json
from decimal import Decimal

import pytest

from boards import audit
from boards.models import AuditEntry, Season
from scoring.models import Event
from tests.scoring.importing.conftest import run_import
from tests.support.client import scores

BOARD = [("ava", Decimal("71.46")), ("ben", 7)]
MANY = [f"extra {n}" for n in range(18)]
FILES = {
    "other headings": "account,rating,played\nava,71.46,2024-01-15\nben,7,2024-01-16\n",
    "no header": "1,ava,71.46\n2,ben,7\n",
    "no header, tabs": "ava\t71.46\t1705312800\nben\t7\t1705312801\n",
    "names alone": "Results\n\nRank;Name;Level;Points\n1;ava;3;71,46\n2;ben;4;7\n",
    "many columns": f"playerId,score,{','.join(MANY)}\nava,71.46{',x' * 18}\nben,7{',x' * 18}\n",
    "an index column": ",playerId,score\n0,ava,71.46000000000001\n1,ben,7.0\n",
    "two scores": "player,points,score,date\nava,1,71.46,01/02/2024\nben,2,7,01/03/2024\n",
    "another game": "game,player,score\nTetris,ava,71.46\nTetris,ben,7\n",
    "a race": "event,player,score\n" + "100m,ava,71.46\n100m,ben,7\n" * 2,
    "UTF-16": "player,score,Größe\nava,71.46,1\nben,7,2\n".encode("utf-16"),
    "two lists": json.dumps(
        {
            "prizes": [{"coins": 5}],
            "rows": [
                {"user": {"nick": "ava"}, "best": 71.46},
                {"user": {"nick": "ben"}, "best": 7},
            ],
        }
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_printed_command_imports_the_whole_file(game, import_file, kind):
    game.mode(decimals=2)
    first = import_file(FILES[kind], name="it's mine.csv")
    assert (first.exit_code, Event.objects.filter(mode__game__slug=game.id).count()) == (1, 0)
    second = run_import(*first.commands[0])
    assert (second.exit_code, scores(game.top())) == (0, BOARD), (first, second)


def test_no_second_date_is_suggested_for_a_file_that_has_been_imported(game, import_file):
    game.mode(policy="cumulative")
    [command] = import_file("playerId,score\nava,5\n").commands
    assert run_import(*command).counts == (1, 0, 0)
    again = import_file(None)
    assert (again.exit_code, again.commands) == (1, [])
    assert "Give the same --achieved-at" in again.err
    assert import_file("playerId,score\nava,7\n").commands


def test_all_unknown_columns_and_all_headings_are_named_at_once(game, import_file):
    game.mode(decimals=2)
    message = import_file(FILES["many columns"]).err
    assert all(repr(heading) in message for heading in MANY)
    assert "'account', 'rating', 'played'" in import_file(FILES["other headings"]).err


def test_file_with_no_players_gets_no_command(game, import_file):
    game.mode()
    stopped = import_file("date,best\n2024-01-15,108\n")
    assert "no playerId and no score" in stopped.err.splitlines()[-2]
    assert stopped.commands == []


def test_printed_command_fills_past_seasons(game, import_file):
    game.mode(schedules=[{"every": "month"}])
    (command,) = import_file("player,score,date\nava,1,2024-01-15\n").commands
    assert run_import(*command).counts == (1, 0, 0)


def test_columns_without_a_header_are_player_score_and_time(game, import_file):
    game.mode()
    assert import_file("1001,5,2024-01-15\n1002,6,2024-01-15", "--no-header").counts == (2, 0, 0)
    assert scores(game.top()) == [("1002", 6), ("1001", 5)]


def test_ignoring_other_columns_does_not_hide_a_stray_comma(game, import_file):
    game.mode()
    content = "playerId,score,city\nava,1,200,Oslo\n"
    result = import_file(content, "--ignore-other-columns", "--achieved-at=2024-01-15")
    assert "under no heading" in result.refusals[2]


def test_option_may_stand_between_the_mode_and_the_file(game, tmp_path):
    game.mode()
    (file := tmp_path / "a.csv").write_text("player,score,date\nava,1,2024-01-15\n")
    assert run_import(game.id, "solo", "--round", str(file)).counts == (1, 0, 0)


def test_dry_run_foretells_the_import_and_writes_nothing(game, import_file):
    game.mode(decimals=3, schedules=[{"every": "month"}])
    import_file("eventId,player,score,date\nold,ava,1,2023-01-15\n", "--backfill")
    rows = ["old,ava,1,2023-01-15", "a,ben,1:23.456,2024-01-15,NOR,3", "a,cat,2,2024-01-15"]
    rows += ["b,dev,lots,2024-01-15", "c,eve,3,2023-01-16", rows[1]]
    content = "\n".join(["eventId,player,score,date,country,Level", *rows])
    options = ["--backfill", "--ignore-other-columns"]

    def stored():
        """Leaves out the present seasons and their steps, which a worker adds in its own time."""
        return [
            Event.objects.filter(mode__game__slug=game.id).count(),
            Season.objects.filter(mode__game__slug=game.id, slug__lt="2025").count(),
            AuditEntry.objects.filter(game__slug=game.id).exclude(actor=audit.SCHEDULE).count(),
        ]

    before = stored()
    dry = import_file(content, *options, "--dry-run")
    assert stored() == before
    assert "  player   playerId\n" in dry.out
    assert "  Level    ignored\n" in dry.out
    assert "playerId='ben' score=83.456 achievedAt=2024-01-15T00:00:00Z country=NO" in dry.out
    assert "Would fill the past seasons 2024-01." in dry.out
    real = import_file(content, *options)
    assert (dry.counts, dry.refusals, dry.exit_code) == (real.counts, real.refusals, 1)
    assert real.counts == (1, 2, 3)


def test_speedruns_with_a_footer_and_units_in_words_get_a_command(game, import_file):
    game.mode(policy="fastest", decimals=3)
    rows = ["1\tava\t4min:56sec:28ms", "2\tben\t5 min", "3\tcy\t1 hr 2 mins 3 secs", "The end"]
    (command,) = import_file("\n".join(rows)).commands
    assert run_import(*command).counts == (3, 0, 1)
    found = [(each["playerId"], str(each["score"])) for each in game.top()["entries"]]
    assert found == [("ava", "296.028"), ("ben", "300.000"), ("cy", "3723.000")]


def test_tied_ranks_under_a_title_are_not_guessed_to_be_scores(game, import_file):
    game.mode()
    (command,) = import_file("2018-01-26\n1\tava\t90\n2\tcy\t80\n2\tben\t80\n4\tdev\t7\n").commands
    assert {"2=playerId", "3=score"} <= {*command}
