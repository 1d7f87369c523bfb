"""Modes with a few events each are applied in one transaction, and still stand apart."""

import pytest
from django.db import connection, transaction

from boards import locks
from boards.models import Board, Mode
from foundation.stores.pooling import own_connection
from scoring import tasks
from scoring.applying.drain import drain_once
from tests.support.draining import drain_all, own_modes_only
from tests.support.faults import POISON, failing
from tests.support.waiting import eventually
from tests.support.work import counted

POLICIES = {"solo": "highest", "fast": "fastest", "sum": "cumulative"}


@pytest.fixture
def modes(game):
    for mode, policy in POLICIES.items():
        game.mode(mode, policy=policy)
    game.batch([game.event("ava", 10, modeId=mode) for mode in POLICIES])
    settle(game)
    return game


def settle(game):
    for mode in POLICIES:
        game.settle(mode)


def scores_by_mode(game):
    tops = {mode: game.top(mode)["entries"] for mode in POLICIES}
    return {mode: [entry["score"] for entry in entries] for mode, entries in tops.items()}


def test_modes_share_a_commit_and_each_keeps_its_policy(modes, workers):
    with own_modes_only(modes, workers):
        modes.batch([modes.event("ava", n, modeId=mode) for mode in POLICIES for n in (3, 20)])
        drain_all()
    settle(modes)
    assert scores_by_mode(modes) == {"solo": [20], "fast": [3], "sum": [33]}
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT DISTINCT standing.xmin::text FROM boards_standing AS standing "
            "JOIN boards_player AS player ON player.id = player_id "
            "JOIN boards_game AS game ON game.id = game_id WHERE game.slug = %s",
            [modes.id],
        )
        assert cursor.rowcount == 1


def test_each_waiting_mode_is_found_by_one_lookup(workers):
    """With the statistics that a busy inbox usually has: many pages, and hardly any rows."""
    filling = """
        INSERT INTO scoring_inboxitem (mode_id, id, player_id)
        SELECT -mode, id, 0 FROM generate_series(1, 100) AS mode, generate_series(%s, %s) AS id
    """
    with workers.paused(), transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(filling, [1, 50])
        cursor.execute(
            "DELETE FROM scoring_inboxitem WHERE NOT (id = 1 AND mode_id IN (-1, -2, -3))"
        )
        cursor.execute("ANALYZE scoring_inboxitem")
        cursor.execute(filling, [51, 51])
        with counted() as work:
            cursor.execute("SELECT count(*) FROM scoring_waiting_modes")
            assert cursor.fetchone() == (100,)
        transaction.set_rollback(True)
    assert work.rows_read <= 2 * 100


def test_failing_event_holds_up_no_mode_that_shared_its_commit(modes):
    events = [modes.event("bob", 5, modeId=mode) for mode in POLICIES]
    events[1]["eventId"] = POISON
    with failing():
        modes.batch(events)
        settle(modes)
    assert scores_by_mode(modes) == {"solo": [10, 5], "fast": [10], "sum": [10, 5]}


def test_mode_with_another_writer_is_left_to_it(modes, workers):
    held = Mode.objects.get(game__slug=modes.id, slug="sum").id
    with own_modes_only(modes, workers), own_connection() as other:
        other.execute(*locks.sql.call("own", kind=locks._WRITER, id=held))
        other.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        modes.batch([modes.event("bob", 5, modeId=mode) for mode in POLICIES])
        while drain_once(lambda board: None):
            pass
        assert scores_by_mode(modes) == {"solo": [10, 5], "fast": [5, 10], "sum": [10]}
    settle(modes)
    assert scores_by_mode(modes)["sum"] == [10, 5]


def test_locked_row_of_one_mode_holds_up_no_mode_that_shared_its_commit(modes, workers):
    board = Board.objects.get(season__mode__game__slug=modes.id, season__mode__slug="sum")
    with own_connection() as other:
        with workers.paused(tasks.drain):
            other.execute("SET LOCAL application_name = 'not to be cut off'")
            other.execute("SELECT FROM boards_board WHERE id = %s FOR UPDATE", [board.id])
            modes.batch([modes.event("bob", 5, modeId=mode) for mode in POLICIES])
        eventually(lambda: scores_by_mode(modes) == {"solo": [10, 5], "fast": [5, 10], "sum": [10]})
    eventually(lambda: scores_by_mode(modes)["sum"] == [10, 5])
