"""The event log is split as it grows, and nobody who uses it can tell."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import call_command
from django.db import DatabaseError, connection, transaction

from foundation.stores.pooling import own_connection
from scoring import tasks
from scoring.history import partitions
from scoring.models import Event, Partition
from scoring.models.history import IDS_PER_PARTITION
from tests.support.client import body_of, scores
from tests.support.moderating import decide
from tests.support.waiting import eventually


def close_current():
    partitions._advance_in_turn(wants_next=True)


def partitions_of(game):
    row_ids = Event.objects.filter(mode__game__slug=game.id).values_list("id", flat=True)
    return {row_id // IDS_PER_PARTITION for row_id in row_ids}


def test_a_full_partition_is_followed_by_another_under_load(game, settings):
    game.mode(policy="cumulative")
    settings.EVENTS_PER_PARTITION = 200
    sent = []

    def send(player):
        while len(partitions_of(game)) < 3 and len(sent) < 20_000:
            events = [game.event(player, 1) for _ in range(20)]
            assert {each["status"] for each in game.batch(events)} == {"accepted"}
            sent.extend(events)

    with ThreadPoolExecutor() as pool:
        list(pool.map(send, ["ava", "ben"]))
    settings.EVENTS_PER_PARTITION = 10**9
    assert len(partitions_of(game)) >= 3
    assert body_of(game.post(sent[0]), 202)["duplicate"]
    decide(game, "invalidate", eventId=sent[0]["eventId"])
    game.settle()
    assert sum(score for _, score in scores(game.top())) == len(sent) - 1


def test_a_partition_that_nobody_closes_takes_every_event(game, workers, settings):
    game.mode()
    with workers.paused():
        settings.EVENTS_PER_PARTITION = 2
        results = game.batch([game.event("ava", score) for score in range(50)])
        settings.EVENTS_PER_PARTITION = 10**9
    assert {each["status"] for each in results} == {"accepted"}
    assert len(partitions_of(game)) == 1


def test_a_month_closes_no_partition_that_is_nearly_empty(game, workers):
    with workers.paused(tasks.tidy):
        close_current()
        last = Partition.objects.last()
        Partition.objects.filter(pk=last.pk).update(opened_at=last.opened_at - timedelta(days=31))
        partitions.advance_if_due()
        assert Partition.objects.last() == last
        partitions.sql("skip_to", id=last.first_id + partitions.OLD_ID_COUNT)
        partitions.advance_if_due()
        assert Partition.objects.last().number == last.number + 1


def test_a_backup_puts_off_the_next_partition_and_holds_up_no_score(game, monkeypatch):
    game.mode()
    game.submit("ava", 1)
    monkeypatch.setattr(partitions, "PATIENCE_SECONDS", 0.1)
    with closing(own_connection()) as backup:
        backup.execute("LOCK scoring_event IN ACCESS SHARE MODE")
        with pytest.raises(partitions.InUse):
            close_current()
        game.submit("ava", 2)
        assert len(partitions_of(game)) == 1
    eventually(lambda: game.submit("ava", 3) and len(partitions_of(game)) == 2)


def test_migrate_gives_a_restored_sequence_its_partition(game, workers):
    game.mode()
    with workers.paused(tasks.tidy):
        partitions.sql("skip_to", id=Partition.objects.last().end_id + 5)
        call_command("migrate", verbosity=0)
        assert game.submit("ava", 1)["status"] == "applied"


def test_the_rate_check_sees_events_of_the_partition_before(game):
    game.mode(checks={"maxEventsPerMinute": 2})
    now = datetime.now(UTC)
    game.submit("ava", 1, now)
    game.submit("ava", 2, now)
    close_current()
    third = game.event("ava", 3, now)
    game.post(third)
    eventually(lambda: game.get(f"events/{third['eventId']}")["status"] == "under_review")


def test_deleting_a_mode_spares_other_events_in_other_partitions(game):
    game.mode()
    game.mode("duo")
    for mode in ("solo", "duo"):
        close_current()
        game.submit("ava", 1, modeId=mode)
    doomed = Event.objects.get(mode__game__slug=game.id, mode__slug="solo")
    body_of(game.call("DELETE", "modes/solo", confirm="solo"))
    eventually(lambda: not Event.objects.filter(id=doomed.id).exists())
    assert [each["modeId"] for each in game.get("events")["events"]] == ["duo"]


@pytest.mark.parametrize("statement", ["UPDATE {} SET id = id", "DELETE FROM {}", "TRUNCATE {}"])
def test_postgres_refuses_to_change_a_partition(game, workers, statement):
    game.mode()
    game.submit("ava", 1)
    table = Partition.objects.last().table
    with workers.paused(), transaction.atomic(), connection.cursor() as cursor:
        with pytest.raises(DatabaseError, match="append-only"):
            cursor.execute(statement.format(table))
        transaction.set_rollback(True)
