"""The events of one commit share an inbox item, and each still meets its own fate."""

import pytest
from django.db import connection, transaction

from boards.models import InboxItem, Player
from scoring.applying import drain, inbox
from scoring.importing import backlog
from tests.moderation.calls import erase, status_of
from tests.support.client import scores
from tests.support.draining import drain_all, own_modes_only
from tests.support.moderating import decide
from tests.support.work import counted


@pytest.fixture
def paused(game, workers):
    game.mode(policy="cumulative")
    for player in ("ava", "ben", "cy", "dee", "eve"):
        game.player(player, name=player.title())
    with own_modes_only(game, workers):
        yield game


def items(game):
    return InboxItem.objects.filter(mode__game__slug=game.id)


def test_large_commit_leaves_few_items_and_is_applied_in_order(paused, monkeypatch):
    events = [paused.event("ava", 1) for _ in range(300)]
    paused.batch(events)
    assert items(paused).count() <= 4
    monkeypatch.setattr(drain, "BATCH_SIZE", 170)
    drain.drain_once(lambda board: None)
    statuses = [status_of(paused, events[at]["eventId"]) for at in (0, 169, 170, 171, 299)]
    assert statuses == ["applied"] * 2 + ["accepted"] * 3
    drain_all()
    assert scores(paused.top()) == [("ava", 300)]


def test_an_import_applies_the_whole_of_an_item_that_a_killed_run_left(paused, monkeypatch):
    paused.batch([paused.event("ava", 1) for _ in range(6)])
    monkeypatch.setattr(drain, "BATCH_SIZE", 1)
    backlog.apply_all(items(paused)[0].mode_id)
    assert not items(paused).filter(event_ids__isnull=False)


def test_what_changes_while_events_wait_is_honoured_for_each(paused):
    players = ["ava", "ben", "ava", "cy", "dee", "eve", "ava"]
    events = [paused.event(player, 2**at) for at, player in enumerate(players)]
    paused.batch(events)
    decide(paused, "invalidate", eventId=events[2]["eventId"])
    assert [status_of(paused, events[at]["eventId"]) for at in (0, 6)] == ["accepted"] * 2
    decide(paused, "ban", playerId="ben")
    erase(paused, "cy")
    paused.player("dee", name="Dorothy")
    paused.player("eve", visibility="private")
    drain.drain_once(lambda board: None)
    shown = paused.top(by=paused.token("ava"))["entries"]
    assert [(each["score"], each.get("name")) for each in shown] == [
        (65, "Ava"),
        (32, None),
        (16, "Dorothy"),
    ]


def test_addresses_that_a_restore_has_outdated_mislead_nobody(paused):
    paused.batch([paused.event("ava", 2), paused.event("ben", 1)])
    other = Player.objects.get(game__slug=paused.id, external_id="cy").id
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT ARRAY[ctid, '(999999,1)']::text FROM boards_player WHERE id = %s", [other]
        )
        items(paused).update(player_addresses=cursor.fetchone()[0])
    drain_all()
    assert scores(paused.top()) == [("ava", 2), ("ben", 1)]


def test_taking_scans_no_table_however_small_it_seems(paused):
    """A plan that was made for a small table is kept for a while after the table has grown."""
    paused.batch([paused.event("ava", 2), paused.event("ben", 1)])
    mode_id = items(paused).filter(event_ids__isnull=False)[0].mode_id
    scans = """
        SELECT relname, seq_scan FROM pg_stat_xact_user_tables
        WHERE relname ~ '^(boards_player|boards_exclusion|scoring_event.*|scoring_outcome)$'
    """
    with transaction.atomic(), connection.cursor() as cursor:
        items(paused).filter(event_ids=None).delete()
        cursor.execute("SET LOCAL random_page_cost = 1000")
        before = set(cursor.execute(scans))
        assert len(inbox.take([mode_id], 10).by_mode[mode_id].events) == 2
        assert set(cursor.execute(scans)) == before
        transaction.set_rollback(True)


def test_finding_a_waiting_event_reads_little_of_a_long_backlog(workers):
    filling = """
        INSERT INTO scoring_inboxitem (mode_id, id, event_ids, player_ids)
        SELECT -1, id, ARRAY[id, id + 31], '{0, 0}' FROM generate_series(0, 320000, 32) AS id
    """
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(filling)
        with counted("scoring_inboxitem") as work:
            cursor.execute(
                "SELECT (SELECT id FROM scoring_item_of(-1, event))"
                " FROM unnest('{160031, 160030}'::bigint[]) AS event"
            )
            assert cursor.fetchall() == [(160000,), (None,)]
        transaction.set_rollback(True)
    assert work.rows_read <= 8
