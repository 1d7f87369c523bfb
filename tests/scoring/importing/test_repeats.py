"""On a `cumulative` mode, a row without an ID is never dropped or counted twice in silence."""

import io

import pytest
from django.core.management import call_command

from tests.scoring.importing.conftest import run_import
from tests.support.client import scores


def table(*rows):
    return "playerId,score,date\n" + "".join(f"{row},2024-01-15\n" for row in rows)


@pytest.fixture(autouse=True)
def first_file(game, import_file, monkeypatch):
    monkeypatch.setattr("scoring.importing.submissions.BATCH_SIZE", 1)
    game.mode(policy="cumulative")
    assert import_file(table("ava,10", "ben,1")).counts == (2, 0, 0)


@pytest.mark.parametrize("name", ["scores.csv", "other.csv"])
@pytest.mark.parametrize(("answer", "total"), [(0, 10), (1, 20)])
def test_row_in_two_files_stops_the_second(game, import_file, name, answer, total):
    stopped = import_file(table("cat,3", "ava,10"), name=name)
    assert "Line 3: The row has no eventId, and is identical" in stopped.err
    assert scores(game.top()) == [("ava", 10), ("ben", 1)]
    for _ in range(2):
        assert run_import(*stopped.commands[answer]).exit_code == 0
        assert scores(game.top()) == [("ava", total), ("cat", 3), ("ben", 1)]


def test_forgetting_the_source_does_not_count_a_file_again(game, import_file):
    import_file(table("cat,3"), "--source=arcade")
    assert "would count twice" in import_file(table("cat,3")).err


def test_file_of_known_rows_alone_says_so(game, import_file):
    again = import_file(table("ava,10"), name="other.csv")
    assert (again.counts, again.exit_code) == ((0, 1, 0), 0)
    assert "not counted again. If they are other results, pass --source" in again.out


def test_edited_row_stops_the_file(game, import_file):
    stopped = import_file(table("ava,10", "ben,2", "cat,3"))
    assert "Line 3: The row has no eventId, and an earlier import" in stopped.err
    skipping = run_import(*stopped.commands[0])
    assert (skipping.counts, list(skipping.refusals)) == ((1, 1, 1), [3])
    assert scores(game.top()) == [("ava", 10), ("cat", 3), ("ben", 1)]


def test_file_that_has_grown_and_one_of_another_day_need_no_option(game, import_file):
    assert import_file(table("ava,10", "ben,1", "ava,5")).counts == (1, 2, 0)
    assert import_file(table("ava,10").replace("-15", "-16")).counts == (1, 0, 0)
    assert scores(game.top()) == [("ava", 25), ("ben", 1)]


@pytest.mark.parametrize("name", ["board.csv", "board.jsonl"])
def test_export_is_not_added_to_its_own_totals(game, import_file, tmp_path, name):
    game.submit("ava", 5)
    call_command("export", f"{game.id}:solo", "-o", tmp_path / name, stderr=io.StringIO())
    stopped = import_file(None, name=name)
    assert "The row is a player's total" in stopped.err
    assert len(stopped.commands) == 2
    assert scores(game.top()) == [("ava", 15), ("ben", 1)]
