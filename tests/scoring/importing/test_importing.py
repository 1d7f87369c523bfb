"""What `flowrank import` stores, reports and leaves alone."""

import io
import json
import sys
from unittest import mock

import pytest
from django.core.management import call_command
from redis import RedisError

from boards.models import AuditEntry, Game, InboxItem
from foundation.stores import redis
from scoring.importing import run
from scoring.models import Event
from tests.support.client import body_of, scores
from tests.support.stores import as_if_large
from tests.support.waiting import eventually

AT = "2024-01-15T10:00:00Z"


def table(*rows, header="playerId,score,achievedAt"):
    return "\n".join([header, *(f"{row},{AT}" for row in rows)]) + "\n"


def test_scores_are_on_the_board_when_it_returns(game, import_file):
    game.mode()
    result = import_file(table("ava,5", "ben,9", "ava,7"))
    assert (result.counts, result.exit_code, result.err) == ((3, 0, 0), 0, "")
    assert scores(game.top()) == [("ben", 9), ("ava", 7)]


def test_index_is_complete_with_no_worker_running(game, import_file, workers, small_batches):
    game.mode()
    with workers.paused(), as_if_large():
        import_file(table(*(f"p{n},{n}" for n in range(9))))
        assert scores(game.top()) == [(f"p{n}", n) for n in reversed(range(9))]


def test_scores_are_kept_and_the_user_told_while_redis_is_down(game, import_file, workers):
    game.mode()
    with workers.paused(), mock.patch.object(redis, "send", side_effect=RedisError):
        result = import_file(table("ava,5"))
    assert (result.counts, result.exit_code) == ((1, 0, 0), 0)
    assert "Redis is not answering" in result.out
    with as_if_large():
        eventually(lambda: scores(game.top()) == [("ava", 5)])


def test_backlog_stays_within_two_batches(game, import_file, workers, small_batches, monkeypatch):
    game.mode()
    accept, waiting = run.accept_patiently, []

    def accept_and_count(*args):
        answers = accept(*args)
        waiting.append(
            sum(item.size for item in InboxItem.objects.filter(mode__game__slug=game.id))
        )
        return answers

    monkeypatch.setattr(run, "accept_patiently", accept_and_count)
    with workers.paused():
        import_file(table(*(f"p{n},{n}" for n in range(20))))
    assert max(waiting) == 4


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_row_means_the_same_as_the_event_sent_by_api(game, import_file, format):
    game.mode(decimals=2, scopes=["eu"], tiebreaks=[{"name": "laps"}, {"name": "hits"}])
    event = game.event("ava", "1.50", AT, gameId=game.id, seasonId="all-time", scopeId="eu")
    event |= {"teamId": "red", "playerName": "Ava", "country": "DE", "producerId": "s1"}
    nested = {"tiebreaks": [3, 4], "metadata": {"map": "dust"}, "schemaVersion": 1}
    cells = [*event.values(), *(json.dumps(value) for value in nested.values())]
    event |= nested
    content = json.dumps(event) if format == "jsonl" else "\t".join(event) + "\n" + "\t".join(cells)
    assert import_file(content).counts == (1, 0, 0)
    assert body_of(game.post(event), 202)["duplicate"]
    (entry,) = game.top("solo:all-time:eu")["entries"]
    assert (entry["name"], entry["country"], entry["tiebreaks"]) == ("Ava", "DE", [3, 4])


def test_bad_rows_are_reported_by_line_and_stop_no_other(game, import_file):
    game.mode()
    lines = [
        "eventId,playerId,score,achievedAt,modeId,gameId",
        f"a,ava,1,{AT}",
        f"b,ben,lots,{AT}",
        "",
        f"c,,3,{AT}",
        "d,dev,4,2024-02-30",
        f"a,ava,2,{AT}",
        f'e,"eve,5,{AT}',
        f"f,fay,6,{AT},duo",
        f"g,gus,7,{AT},solo,other",
        f"h,hal,1.5,{AT}",
        f"i,ida,8,{AT},,,extra",
        "j" * 200_000,
        "k,kim,9,",
        f"l,7.65612E+16,9,{AT}",
        "m,max,9,2999-01-01",
        f"n,1001.0,9,{AT}",
        ",Total,99,",
        f"z,zoe,10,{AT},solo,{game.id}",
    ]
    causes = {
        3: "'lots', which is not a number",
        5: "playerId is required",
        6: "not a date",
        7: "used for a different result",
        8: "not closed",
        9: "modeId is 'duo'",
        10: "gameId is 'other'",
        11: "more decimals",
        12: "'extra' is under no heading",
        13: "longer than 65,536",
        14: "--achieved-at",
        15: "7.65612E+16: a spreadsheet has made a number of it",
        16: "ahead of the server's clock",
        17: "1001.0: a spreadsheet has made a number of it",
        18: "row of totals",
    }
    result = import_file("\n".join(lines))
    assert (result.counts, result.exit_code) == ((2, 0, len(causes)), 1)
    for line, cause in causes.items():
        assert cause in result.refusals[line]
    assert scores(game.top()) == [("zoe", 10), ("ava", 1)]


def test_bad_json_lines_stop_no_other(game, import_file):
    game.mode()
    lines = [
        '{"player_id": 76561198000000001, "Score": "1", "teamId": null}',
        '{"playerId": "cut',
        "[1]",
        "",
        '{"playerId": "ben", "score": 2, "level": 3}',
        '{"playerId": "\\ud800", "score": 2}',
        '{"playerId": "cat", "score": 3, "achievedAt": 1705312800}',
    ]
    result = import_file("\n".join(lines), "--achieved-at", AT)
    assert list(result.refusals) == [2, 3, 5, 6]
    assert scores(game.top()) == [("cat", 3), ("76561198000000001", 1)]


def test_row_that_would_overflow_a_total_is_reported(game, import_file):
    game.mode(policy="cumulative")
    result = import_file(table(f"ava,{2**63 - 1}", "ava,1"))
    assert (result.counts, result.exit_code) == ((1, 0, 1), 1)
    assert "score_overflow" in result.refusals[3]
    again = import_file(None)
    assert (again.counts, again.refusals) == ((0, 1, 1), result.refusals)


@pytest.mark.parametrize(
    ("rules", "notice"),
    [
        ({"checks": {"maxScore": 10}}, "1 of the rows are held for review"),
        ({"verification": "external"}, "2 of the rows await external verification"),
    ],
)
def test_rows_that_are_on_no_board_are_counted_on_every_run(game, import_file, rules, notice):
    game.mode(**rules)
    for counts in [(2, 0, 0), (0, 2, 0)]:
        result = import_file(table("ava,5", "ben,99"))
        assert (result.counts, result.exit_code) == (counts, 0)
        assert notice in result.out


def test_progress_is_printed_off_a_terminal(game, import_file, small_batches, monkeypatch):
    game.mode()
    monkeypatch.setattr("operations.management.progress.PROGRESS_LINE_SECONDS", 0)
    lines = import_file(table("a,1", "b,2", "c,3")).err.splitlines()
    assert lines == ["Importing: 2 of 3", "Importing: 3 of 3", "Updating boards"]


def test_identical_rows_both_count_and_a_respelled_rerun_adds_nothing(
    game, import_file, small_batches
):
    game.mode(policy="cumulative")
    assert import_file(table("ava,5", "ben,1", "ava,5")).counts == (3, 0, 0)
    again = "Score;Player ID;Date\n5,0;ava;2024-01-15 11:00+01:00\n5;ava;15.01.2024 10:00\n"
    assert import_file(again, name="other.txt").counts == (0, 2, 0)
    assert import_file(table("ava,5", "ben,1", "ava,5", "ava,5")).counts == (1, 3, 0)
    assert scores(game.top()) == [("ava", 15), ("ben", 1)]


def test_derived_ids_stay_as_earlier_runs_stored_them(game, import_file):
    game.mode()
    Game.objects.filter(slug=game.id).update(secret=b"known")
    import_file(table("ava,5"))
    stored = Event.objects.get(mode__game__slug=game.id)
    assert stored.external_id == "import-bd040e0ab41ccf3eb7087340bdb9fdd1-1"


def test_same_file_counts_in_each_mode(game, import_file):
    for mode in ("solo", "duo"):
        game.mode(mode)
        assert import_file(table("ava,5"), mode=mode).counts == (1, 0, 0)


def test_rerun_finishes_a_killed_run(game, import_file, workers, small_batches, killed_at):
    game.mode(policy="cumulative")
    content = table(*["ava,1"] * 7)
    with workers.paused():
        with killed_at(run, "accept_patiently", 3):
            import_file(content)
        assert import_file(content).counts == (3, 4, 0)
        assert scores(game.top()) == [("ava", 7)]


def test_undated_file_needs_a_time(game, import_file):
    game.mode()
    refused = import_file("playerId,score\nava,1\n")
    assert "--achieved-at" in refused.err
    assert (refused.exit_code, refused.refusals) == (1, {})
    assert import_file("playerId,score\nava,1\n", "--achieved-at", "2024-01-15").counts == (1, 0, 0)
    assert game.top()["entries"][0]["achievedAt"] == "2024-01-15T00:00:00Z"


def test_reads_standard_input(game, import_file, monkeypatch):
    game.mode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(table("ava,1").encode())))
    assert import_file(None, name="-").counts == (1, 0, 0)


def test_import_is_audited_once(game, import_file, small_batches):
    game.mode()
    import_file(table("a,1", "b,2", "c,3"))
    entry = AuditEntry.objects.get(game__slug=game.id, action="scores.import")
    assert (entry.actor, entry.target) == ("command line", "solo")
    details = {"file": "scores.csv", "rows": 3, "backfill": False, "numbersCopies": True}
    assert entry.details == details


@pytest.mark.parametrize("name", ["board.csv", "board.jsonl"])
def test_export_can_be_imported_again(game, import_file, tmp_path, name):
    for mode in ("solo", "copy"):
        game.mode(mode, decimals=3, tiebreaks=[{"name": "time", "order": "asc"}])
    ids = ["=1+1", "-p", " @x", "'quoted", 'a "b", c', "李雷"]
    game.fill([game.event(id, f"-{n}.125", AT, tiebreaks=[-n]) for n, id in enumerate(ids)])
    call_command("export", f"{game.id}:solo", "-o", tmp_path / name, stderr=io.StringIO())
    assert import_file(None, mode="copy", name=name).counts == (len(ids), 0, 0)
    assert game.top("copy")["entries"] == game.top()["entries"]


def test_missing_file_or_mode_is_named(game, import_file):
    game.mode()
    assert "No such file" in import_file(None).err
    assert "has no mode duo" in import_file(table("a,1"), mode="duo").err
