"""An erased player's ID and names leave all that people have written in the game."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Event

import pytest
from django.apps import apps
from django.db import DatabaseError, connection, transaction
from django.db.models import F, TextField

from api import players as players_api
from boards import audit, free_text, wakeups
from boards.models import AuditEntry, ErasedId, Game, TextErasure
from moderation import tasks
from moderation.cases import claims_and_notes
from moderation.privacy import stored_text
from scoring.seasons import finalize
from tests.moderation.calls import erase, erase_fully, finished, report
from tests.scoring.consuming.test_consuming import listed, set_aside
from tests.support.client import body_of
from tests.support.moderating import decide
from tests.support.receiver import idle_webhook
from tests.support.seasons import SEASON, end_season, start_season
from tests.support.stores import traces
from tests.support.waiting import eventually


@pytest.fixture
def mark():
    return f"m{secrets.token_hex(8)}"


@pytest.fixture
def case(game):
    """An open case on another player."""
    start_season(game)
    game.submit("other", 1, eventId="theirs")
    return body_of(report(game, "other"), 201)["caseId"]


def add_note(game, case, text):
    return body_of(game.call("POST", f"cases/{case}/notes", {"text": text}), 201)


def notes(game, case):
    return [note["text"] for note in game.get(f"cases/{case}")["notes"]][::-1]


def row_of(game):
    return Game.objects.get(slug=game.id)


def test_id_and_names_leave_every_kind_of_text(game, case, mark, monkeypatch):
    monkeypatch.setattr(stored_text, "ROWS_PER_PART", 50)
    idle_webhook(game, "payouts", "msg_1")
    game.submit(mark, 5, playerName=f"First {mark}x")
    game.player(mark, name=f"Second {mark}y")
    why = f"With {mark}, once FIRST {mark}x and then second\n{mark}y."
    body_of(report(game, "other", reason=why), 201)
    add_note(game, case, why)
    decide(game, "correct", eventId="theirs", score=2, reason=why)
    bulk = {"action": "dismiss", "caseIds": [case], "reason": why}
    bulk_id = finished(game, game.call("POST", "bulk-decisions", bulk))["bulkId"]
    body_of(game.call("POST", f"{SEASON}/transitions", {"to": "closed", "reason": why}))
    end_season(game)
    assert game.call("POST", f"{SEASON}/revisions", {"reason": why}).is_success
    eventually(lambda: len(game.get(f"{SEASON}/revisions")["revisions"]) == 2)
    audit.record(audit.COMMAND_LINE, row_of(game).id, "scores.import", "solo", file=f"{mark}.csv")
    theirs = game.event("other", "bad", metadata={"beat": mark, "by": 1.50})
    set_aside(game, json.dumps(theirs).encode(), f"not JSON, from {mark}".encode())
    assert {"moderation_bulk", "scoring_delivery", "boards_revision"} < set(traces(mark))

    erase_fully(game, mark)
    assert traces(mark) == []
    expected = "With [erased], once [erased] and then [erased]."
    assert game.get(f"bulk-decisions/{bulk_id}")["reason"] == expected
    (kept,) = listed(game)
    assert json.loads(kept["content"]) == theirs | {"metadata": {"beat": "[erased]", "by": 1.5}}


@pytest.mark.parametrize(
    ("player_id", "name", "text", "expected"),
    [
        ("ava", None, "Ava's lava, (ava) avatar ava_1", "[erased]'s lava, ([erased]) avatar ava_1"),
        ("ava", "Other", "ava-2, other, Other, ava-3", "ava-2, other, [erased], [erased]-3"),
        ("1", None, "1: 1,000, 1.5, 2027-1-1, 11.", "[erased]: 1,000, 1.5, 2027-1-1, 11."),
        ("1001", None, "1001,1002 10010", "[erased],1002 10010"),
        ("p.*", "李雷", "p.* pxx 李雷作弊", "[erased] pxx [erased]作弊"),
        ("erased", "-", "erased - a-b", "[erased] [erased] a-b"),
        ("zoe", "Zoë", "ZOË and Zoe\u0308", "[erased] and [erased]"),
    ],
)
def test_only_whole_ids_and_names_go(game, case, player_id, name, text, expected):
    game.player("ava-2")
    game.player(player_id, name=name)
    add_note(game, case, text)
    erase_fully(game, player_id)
    assert notes(game, case) == [expected]


@pytest.mark.parametrize("player_id", ["1", "a", "solo"])
def test_common_id_damages_no_structured_data_and_no_other_game(game, new_game, case, player_id):
    elsewhere = new_game()
    elsewhere.mode()
    elsewhere.submit("other", 1)
    other_case = body_of(report(elsewhere, "other"), 201)["caseId"]
    add_note(elsewhere, other_case, player_id)
    game.submit(player_id, 1)
    decide(game, "correct", eventId="theirs", score=2, reason="Checked")
    message = {"playerId": "other", "modeId": "solo", "score": 1, "metadata": {"a": "1"}}
    set_aside(game, json.dumps(message).encode(), b'{"a": 1, "playerId": "11')
    before = game.get("audit")["entries"], game.get("decisions"), listed(game)
    erase_fully(game, player_id)
    assert (game.get("audit")["entries"][1:], game.get("decisions"), listed(game)) == before
    assert notes(elsewhere, other_case) == [player_id]


def test_erasure_is_not_finished_until_the_text_is_searched(game, case, mark, workers, monkeypatch):
    """Text that is added meanwhile, behind the search, has lost the name already."""
    add_note(game, case, f"Before {mark}")
    with workers.paused(tasks.finish_erasures), monkeypatch.context() as patch:
        patch.setattr(players_api, "ERASURE_WAIT_SECONDS", 0.1)
        patch.setattr(stored_text, "take_turn", lambda _: None)
        assert erase(game, mark) == erase(game, mark) == {"finished": False}
        add_note(game, case, f"During {mark}")
        set_aside(game, json.dumps(game.event("other", 1, beat=mark)).encode())
        assert notes(game, case) == [f"Before {mark}", "During [erased]"]
        assert mark not in str(listed(game))
    eventually(lambda: erase(game, mark)["finished"])
    assert traces(mark) == []


def test_erasing_an_id_again_searches_the_text_again(game, case, mark):
    """Release 0.1.0 recorded its erasures, but left the text."""
    erase_fully(game, mark)
    ErasedId.objects.filter(game=row_of(game)).update(erased_at=F("erased_at") - timedelta(days=1))
    add_note(game, case, mark)
    erase_fully(game, mark)
    assert notes(game, case) == ["[erased]"]


def test_note_that_commits_after_the_erasure_began_is_searched(game, case, mark, monkeypatch):
    monkeypatch.setattr(players_api, "ERASURE_WAIT_SECONDS", 0.3)
    game.player(mark)
    pending = TextErasure.objects.filter(external_id=mark)
    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            claims_and_notes.add_note(audit.COMMAND_LINE, row_of(game).id, case, f"Slow {mark}")
            erasing = pool.submit(erase, game, mark)
            eventually(pending.exists)
            assert erasing.result() == {"finished": False}
        eventually(lambda: not pending.exists())
    assert notes(game, case) == ["Slow [erased]"]


def test_revision_that_is_being_written_does_not_keep_the_name(game, case, mark, monkeypatch):
    end_season(game)
    has_read, may_go_on, copy_boards = Event(), Event(), finalize._copy_boards

    def slowly(*args):
        has_read.set()
        assert may_go_on.wait(20)
        return copy_boards(*args)

    monkeypatch.setattr(finalize, "_copy_boards", slowly)
    monkeypatch.setattr(players_api, "ERASURE_WAIT_SECONDS", 0.3)
    monkeypatch.setattr("api.season_steps.WAIT_SECONDS", 0.1)
    assert game.call("POST", f"{SEASON}/revisions", {"reason": mark}).status_code == 202
    wakeups.after_season_change()
    assert has_read.wait(20)
    assert erase(game, mark) == {"finished": False}
    may_go_on.set()
    erase_fully(game, mark)
    assert len(game.get(f"{SEASON}/revisions")["revisions"]) == 2
    assert traces(mark) == []


def test_triggers_allow_nothing_but_redaction_during_an_erasure(game, case):
    decide(game, "correct", eventId="theirs", score=2, reason="100% like ava")
    row = row_of(game)

    def is_allowed(change):
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                for table in ("boards_auditentry", "moderation_decision"):
                    where = f"game_id = {row.id} AND reason = '100% like ava'"
                    cursor.execute(f"UPDATE {table} SET {change} WHERE {where}")
                transaction.set_rollback(True)
        except DatabaseError:
            return False
        return True

    redaction = f"reason = '100% like {free_text.MARK}'"
    assert not is_allowed(redaction)
    with transaction.atomic():
        TextErasure.objects.create(player_id=0, game=row, external_id="ava", names=[])
        assert is_allowed(redaction)
        for reason in ("'Other'", "NULL", "'100% like'", "'10% like [erased]'", "'1% [erased]'"):
            assert not is_allowed(f"reason = {reason}"), reason
        assert not is_allowed(f"{redaction}, actor = 'nobody'")
        transaction.set_rollback(True)
    assert AuditEntry.objects.filter(game=row, reason="100% like ava").exists()


def test_every_column_of_written_text_is_searched():
    codes = {"scoring_outcome.reason", "moderation_hold.reason"}  # Such as `player_erased`.
    written = {
        f"{model._meta.db_table}.{field.name}"
        for model in apps.get_models()
        for field in model._meta.fields
        if isinstance(field, TextField) and field.name in ("reason", "text", "note", "comment")
    }
    assert written - codes <= set(map(str, stored_text.COLUMNS))
