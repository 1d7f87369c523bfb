"""A prune beside decisions, backups and other prunes, and one that dies."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from datetime import UTC, datetime
from unittest import mock

import pytest
from django.db import connection

from boards import audit, locks
from boards.models import Mode
from foundation.stores.pooling import own_connection
from moderation.privacy import erasure
from scoring import tasks
from scoring.history import exporting, folding, partitions, pruning
from scoring.history.folding import Folding
from scoring.models import Event, Partition
from tests.moderation.calls import erase
from tests.scoring.history.played import (
    LONG_AGO,
    assert_sound,
    checkpoints_of,
    exported,
    play,
    stored_ids,
)
from tests.support.client import body_of, scores
from tests.support.commands import flowrank
from tests.support.moderating import decide, undo
from tests.support.stores import traces
from tests.support.waiting import eventually


def after_folding(act):
    """Acts between the making of the checkpoints and the drop."""
    fold_all = Folding.fold_all

    def and_then(self):
        yield from fold_all(self)
        act()

    return mock.patch.object(Folding, "fold_all", and_then)


def test_an_event_that_is_reported_during_a_prune_stays(game, prune):
    game.mode(policy="cumulative")
    play(game, ("ava", 1), ("ava", 2))
    report = {"playerId": "ava", "modeId": "solo", "eventId": "ava-2", "reason": "odd"}
    with after_folding(lambda: body_of(game.call("POST", "reports", report), 201)):
        prune()
    assert stored_ids(game) == {"ava-2"}
    decide(game, "invalidate", eventId="ava-2")
    eventually(lambda: scores(game.top()) == [("ava", 1)])


def test_what_is_decided_erased_or_deleted_during_a_prune_stays_so(game, prune):
    game.mode(policy="cumulative")
    game.mode("duo")
    play(game, ("ava", 1), ("ava", 2), ("cy-to-erase", 4))
    game.submit("ava", 1, LONG_AGO, modeId="duo", eventId="of-duo")
    decide(game, "invalidate", eventId="of-duo")
    decide(game, "invalidate", eventId="cy-to-erase-3")
    duo = Mode.objects.get(game__slug=game.id, slug="duo").id
    made = []

    def meanwhile():
        made.append(decide(game, "invalidate", eventId="ava-2"))
        erase(game, "cy-to-erase")
        body_of(game.call("DELETE", "modes/duo", confirm="duo"))
        eventually(lambda: not Event.objects.filter(mode_id=duo).exists())

    with after_folding(meanwhile):
        prune()
    assert_sound(game)
    assert not Event.objects.filter(mode_id=duo).exists()
    eventually(lambda: not traces("cy-to-erase"))
    undo(game, made[0])
    eventually(lambda: scores(game.top()) == [("ava", 3)])


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    ("owner", "step"),
    [
        (exporting, "_flush_directory"),
        (Folding, "catch_up"),
        (audit, "record"),
        (folding, "clear_up"),
    ],
)
def test_a_prune_that_dies_changes_nothing_and_is_run_again(
    game, prune, workers, tmp_path, owner, step
):
    game.mode(policy="cumulative")
    play(game, ("ava", 1))
    prune()
    game.submit("ava", 2, LONG_AGO)
    with workers.paused(tasks.tidy):
        with mock.patch.object(owner, step, side_effect=Killed), pytest.raises(Killed):
            prune()
        assert_sound(game)
        prune()
    assert [each["score"] for each in exported(tmp_path)] == [1, 2]
    assert stored_ids(game) == set()
    assert [each.columns for each in checkpoints_of(game)] == [[3]]


def test_workers_clear_up_after_a_prune_that_died(game, prune):
    game.mode()
    play(game, ("ava", 1))
    with mock.patch.object(Folding, "catch_up", side_effect=Killed), pytest.raises(Killed):
        prune()
    eventually(lambda: not Partition.objects.filter(is_being_pruned=True).exists())
    assert not checkpoints_of(game).exists() and stored_ids(game) == {"ava-1"}


def test_clearing_up_spares_a_drop_that_commits_after_its_prune_died(game, prune):
    game.mode(policy="cumulative")
    play(game, ("ava", 1), ("ava", 2))
    decide(game, "invalidate", eventId="ava-2")
    record, clearing = audit.record, []

    def clear_up():
        with closing(connection), mock.patch.object(pruning, "locks", wraps=locks) as unheld:
            unheld.try_job = lambda job: nullcontext(True)  # A lease ends with its process.
            pruning.clear_up_after_killed_prune()

    def is_waiting_for_the_drop():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY"
                " (pg_blocking_pids(pid))"
                " AND relation IS DISTINCT FROM 'scoring_storedevent'::regclass"
            )
            return cursor.rowcount

    def before_the_commit(*entry, **details):
        clearing.append(pool.submit(clear_up))
        eventually(is_waiting_for_the_drop)
        record(*entry, **details)

    with ThreadPoolExecutor() as pool, mock.patch.object(audit, "record", before_the_commit):
        prune()
    clearing[0].result()
    assert stored_ids(game) == {"ava-2"}
    assert [each.columns for each in checkpoints_of(game)] == [[1]]


def test_a_second_prune_is_refused(game, prune):
    game.mode()
    play(game, ("ava", 1))
    said = []
    with (
        ThreadPoolExecutor() as pool,
        after_folding(lambda: said.append(pool.submit(prune, status=1).result())),
    ):
        prune()
    assert "Another prune is running" in said[0]
    assert_sound(game)


def test_a_backup_puts_off_the_drop_and_holds_up_no_score(game, prune, tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "PATIENCE_SECONDS", 0.1)
    game.mode()
    play(game, ("ava", 1))
    seen = []
    with closing(own_connection()) as backup:

        def progress(step, *_):
            if step == pruning.WAITING and not backup.closed and backup.info.transaction_status:
                game.submit("ben", 2, eventId="meanwhile")
                seen.append(stored_ids(game))
                backup.rollback()

        with after_folding(lambda: backup.execute("LOCK scoring_event IN ACCESS SHARE MODE")):
            list(pruning.prune(audit.COMMAND_LINE, datetime.now(UTC), tmp_path, progress=progress))
    assert seen == [{"ava-1", "meanwhile"}]
    assert stored_ids(game) == {"meanwhile"}


def test_nothing_is_dropped_without_a_copy(game, prune, tmp_path):
    game.mode()
    play(game, ("ava", 1))
    (tmp_path / "file").touch()
    assert "Cannot write to" in prune(to=tmp_path / "file", status=1)
    for options, complaint in [
        (["--before", datetime.now(UTC).isoformat()], "--export"),
        (["--before", "soon", "--export", str(tmp_path)], "is not a date"),
        (["--before", "2999-01-01", "--export", str(tmp_path)], "in the future"),
    ]:
        status, output = flowrank("prune", *options)
        assert status and complaint in output
    assert stored_ids(game) == {"ava-1"}


def test_erasure_is_not_called_finished_while_a_prune_has_copies(game, prune, monkeypatch):
    game.mode(policy="cumulative")
    play(game, ("dee", 1), ("ben", 2), ("cy", 4), ("cy", 8))
    decide(game, "invalidate", eventId="dee-1")
    dee = Event.objects.get(mode__game__slug=game.id, external_id="dee-1").player_id
    earlier_count = Event.objects.filter(player_id__lt=dee).count()
    monkeypatch.setattr(folding, "ROWS_PER_TRANSACTION", earlier_count + 1)
    fold_all, statuses = Folding.fold_all, []

    def erasing_after_the_first_batch(self):
        batches = fold_all(self)
        yield next(batches)
        decide(game, "invalidate", eventId="cy-4")
        statuses.append(game.call("DELETE", "players/dee").status_code)
        yield next(batches)
        eventually(lambda: erasure.finish(dee, datetime.now(UTC)))
        yield from batches

    with mock.patch.object(Folding, "fold_all", erasing_after_the_first_batch):
        prune()
    assert statuses == [202]
    assert stored_ids(game) == {None, "cy-4"}
    assert_sound(game)
