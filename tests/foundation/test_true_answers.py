"""An error means that nothing was changed, unless it says that the outcome is unknown."""

from contextlib import contextmanager
from unittest import mock

import pytest
from django.db import OperationalError
from django.db.backends.postgresql.base import DatabaseWrapper
from django.test import RequestFactory

from boards import locks
from boards.models import Mode
from console.error_pages import server_error
from foundation.stores import postgres
from foundation.stores.pooling import own_connection
from moderation.cases import claims_and_notes
from scoring.accepting import shared_commit
from scoring.event_log import decisions
from tests.moderation.calls import report
from tests.support.client import body_of, ids, problem_of
from tests.support.moderating import decide, try_to
from tests.support.stores import someone_waits_for
from tests.support.waiting import eventually


@pytest.fixture
def solo(game):
    game.mode()
    game.submit("ava", 2, eventId="ava")
    game.submit("ben", 1, eventId="ben")
    return game


@contextmanager
def writer_stalled_past_the_deadline(game):
    mode_id = Mode.objects.get(game__slug=game.id).id
    short = {"CALL_TIMEOUT_SECONDS": 0.3, "CHANGE_TIMEOUT_SECONDS": 0.3}
    with own_connection() as other, mock.patch.multiple(postgres, create=True, **short):
        other.execute(*locks.sql.call("own", kind=locks._WRITER, id=mode_id))
        yield
    eventually(lambda: not someone_waits_for("advisory"))


@pytest.mark.parametrize(
    "change",
    [
        lambda game: try_to(game, "ban", playerId="ava"),
        lambda game: try_to(game, "invalidate", eventId="ava"),
        lambda game: game.call("DELETE", "modes/solo", confirm="solo"),
    ],
    ids=["ban", "invalidate", "delete the mode"],
)
def test_change_that_times_out_never_happens(solo, change):
    with writer_stalled_past_the_deadline(solo):
        answer = change(solo)
    assert problem_of(answer) == (503, "unavailable")
    assert "outcome" not in answer.json()
    decide(solo, "invalidate", eventId="ben")  # It would queue behind a change that went on.
    assert ids(solo.top()) == ["ava"]


def test_change_whose_commit_is_not_acknowledged_says_so_and_is_not_repeated(solo):
    case = f"cases/{body_of(report(solo, 'ava'), 201)['caseId']}"
    add_note, commit = claims_and_notes.add_note, DatabaseWrapper.commit

    def commit_and_lose_the_answer(connection):
        commit(connection)
        if connection.__dict__.pop("is_adding_a_note", False):
            connection.connection.close()
            raise OperationalError("the connection was lost")

    def marked(*args):
        postgres.driver_connection()
        postgres.connections["default"].is_adding_a_note = True
        return add_note(*args)

    for _ in range(8):  # Only a connection that was open before the call is ever tried again.
        solo.get(case)
    with (
        mock.patch.object(DatabaseWrapper, "commit", commit_and_lose_the_answer),
        mock.patch.object(claims_and_notes, "add_note", marked),
    ):
        answer = solo.call("POST", f"{case}/notes", {"text": "Looks odd"})
    assert problem_of(answer) == (503, "unavailable")
    assert [note["text"] for note in solo.get(case)["notes"]] == ["Looks odd"]
    assert answer.json()["outcome"] == "unknown"


def test_failure_after_the_commit_does_not_deny_the_change(solo):
    with mock.patch.object(decisions, "describe", side_effect=OperationalError("gone")):
        answer = try_to(solo, "ban", playerId="ava")
        assert "outcome" not in solo.call("GET", "decisions").json()
    assert (answer.status_code, answer.json()["outcome"]) == (503, "unknown")
    assert ids(solo.top()) == ["ben"]


def test_submit_that_loses_the_database_says_that_it_may_be_stored(solo):
    with mock.patch.object(shared_commit, "accept", side_effect=OperationalError("gone")):
        answer = solo.post(solo.event("ava", 3))
    assert (answer.status_code, answer.json()["outcome"]) == (503, "unknown")


def test_console_error_page_does_not_deny_a_change():
    page = server_error(RequestFactory().post("/admin/"))
    assert b"may or may not have been made" in page.content
