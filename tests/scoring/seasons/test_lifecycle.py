"""A season's states, by the clock and by hand."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
from django.db import connection

from boards import locks
from boards.models import AuditEntry, PlayerResult, Revision, Season
from foundation.stores.pooling import own_connection
from scoring import tasks
from scoring.models import FinalizeRequest
from scoring.seasons import finalize, lifecycle
from tests.support.client import body_of, ids, problem_of, scores
from tests.support.clock import clock_at
from tests.support.seasons import SEASON, end_season, every_page, start_season, state_of, transition
from tests.support.stores import someone_waits_for
from tests.support.waiting import eventually

DAILY = [{"every": "day"}]


def recorded(game, season, mode="solo"):
    rows = Season.objects.filter(mode__game__slug=game.id, mode__slug=mode, slug=season)
    return rows.values_list("state", flat=True).first()


def audit_of(game, season):
    entries = AuditEntry.objects.filter(game__slug=game.id, target=f"solo:{season}")
    return list(entries.order_by("id").values_list("action", flat=True))


def test_clock_takes_a_season_through_every_state(game):
    day, during = "2025-05-01", "2025-05-01T12:00:00Z"
    with clock_at(during):
        game.mode(schedules=DAILY, archiveAfterSeconds=3600)
        game.submit("ava", 1)
        for now, state, counts in [
            ("2025-05-01T23:59:00Z", "open", True),
            ("2025-05-02T00:59:00Z", "closed", True),
            ("2025-05-02T01:00:00Z", "review", False),
            ("2025-05-03T01:00:00Z", "finalized", False),
            ("2025-05-03T02:01:00Z", "archived", False),
        ]:
            with clock_at(now):
                eventually(lambda state=state: recorded(game, day) == state)
                late = game.post(game.event(state, 1, during))
                assert late.status_code == 202 if counts else problem_of(late)[1] == "season_closed"
                eventually(lambda state=state: game.top(f"solo:{day}")["seasonState"] == state)
    assert ids(game.top(f"solo:{day}")) == ["closed", "open", "ava"]
    states = ["open", "closed", "review", "finalized", "archived"]
    assert audit_of(game, day) == [f"season.{state}" for state in states]


def test_only_the_mode_that_is_due_closes(game):
    with clock_at("2025-05-01T12:00:00Z"):
        game.mode(schedules=DAILY)
        game.mode("west", schedules=DAILY, timeZone="America/Los_Angeles")
        with clock_at("2025-05-02T00:00:01Z"):
            eventually(lambda: recorded(game, "2025-05-01") == "closed")
            eventually(lambda: recorded(game, "2025-05-01", "west") == "open")
            assert game.top("west:2025-05-01")["seasonState"] == "open"


def test_seasons_missed_while_all_was_down_are_each_finalized_once(game, workers):
    days = ["2025-05-01", "2025-05-02", "2025-05-03"]
    with clock_at(f"{days[0]}T12:00:00Z"):
        game.mode(schedules=DAILY, reviewWindowSeconds=0)
        with workers.paused():
            for day in days:
                with clock_at(f"{day}T12:00:00Z"):
                    assert body_of(game.post(game.event(day, 1)), 202)["seasonIds"] == [day]
                    assert game.top()["seasonId"] == day
        with clock_at(f"{days[2]}T12:00:00Z"):
            for day in days[:2]:
                eventually(lambda day=day: recorded(game, day) == "finalized")
                assert ids(game.get(f"modes/solo/seasons/{day}/results")) == [day]
                assert audit_of(game, day).count("season.finalized") == 1
            assert state_of(game, f"modes/solo/seasons/{days[2]}") == "open"


def test_schedule_that_finalizes_by_hand_waits_in_review(game):
    with clock_at("2025-05-01T12:00:00Z"):
        game.mode(schedules=[{"every": "day", "finalize": "manual"}], reviewWindowSeconds=0)
        with clock_at("2025-05-03T12:00:00Z"):
            eventually(lambda: recorded(game, "2025-05-02") == "review")
            body_of(transition(game, "finalized", "modes/solo/seasons/2025-05-02"))
            assert recorded(game, "2025-05-01") == "review"


def test_steps_by_hand_are_audited_and_safe_to_repeat(game):
    start_season(game)
    for step in ["closed", "review", "finalized", "archived"]:
        for _ in range(2):
            assert (
                eventually(lambda step=step: body_of(transition(game, step, reason="done")))[
                    "state"
                ]
                == step
            )
    entries = AuditEntry.objects.filter(game__slug=game.id, reason="done")
    assert len(entries) == 4
    assert {entry.actor for entry in entries} == {f"key {game.keys['manager'][:16]}"}
    assert game.get(f"{SEASON}/results")["revision"] == 1


def test_only_the_next_state_can_be_asked_for(game):
    start_season(game)
    assert problem_of(transition(game, "finalized")) == (409, "state_conflict")
    assert problem_of(game.call("GET", f"{SEASON}/results")) == (409, "state_conflict")
    body_of(transition(game, "closed"))
    assert problem_of(transition(game, "open")) == (409, "state_conflict")
    assert problem_of(transition(game, "done")) == (400, "invalid_request", "to")


def test_generated_season_cannot_close_early(game):
    game.mode(schedules=[{"every": "month"}])
    refused = transition(game, "closed", "modes/solo/seasons/current")
    assert problem_of(refused) == (409, "state_conflict")


def test_manual_season_can_open_early(game):
    game.mode(schedules=[{"every": "manual"}])
    game.put(SEASON, {"startsAt": "2100-01-01T00:00:00Z"})
    assert problem_of(game.post(game.event("ava", 1)))[1] == "no_season"
    assert body_of(transition(game, "open"))["state"] == "open"
    assert game.submit("ava", 1)["seasonIds"] == ["S7"]


def test_early_close_ends_after_every_acknowledged_result(game):
    start_season(game)
    ahead = datetime.now(UTC) + timedelta(minutes=4)
    game.submit("ava", 1, ahead)
    closed = body_of(transition(game, "closed"))
    assert datetime.fromisoformat(closed["endsAt"]) == ahead + timedelta(microseconds=1)
    assert game.submit("late", 1, "2026-12-01T00:00:00Z")["seasonIds"] == ["S7"]


def test_longer_late_window_does_not_reopen_an_archived_season(game):
    with clock_at("2025-05-01T12:00:00Z"):
        game.mode(schedules=DAILY, reviewWindowSeconds=0, archiveAfterSeconds=0)
        with clock_at("2025-05-06T12:00:00Z"):
            eventually(lambda: recorded(game, "2025-05-01") == "archived")
            game.put("modes/solo", {"lateWindowSeconds": 30 * 86400})
            late = game.post(game.event("ava", 1, "2025-05-01T13:00:00Z"))
            assert problem_of(late) == (422, "season_closed")


def test_finalizing_waits_for_accepted_events(game, workers):
    start_season(game)
    with workers.paused(tasks.drain):
        body_of(game.post(game.event("ava", 1)), 202)
        end_season(game, until="review")
        assert body_of(transition(game, "finalized"), 202)["state"] == "review"
    eventually(lambda: state_of(game) == "finalized")
    assert ids(game.get(f"{SEASON}/results")) == ["ava"]


def race_submitters_against_the_end(game):
    """Gives the players acknowledged as counting, and those in the results."""
    start_season(game, policy="cumulative")
    stop, acknowledged = threading.Event(), []

    def send(sender):
        for round_number in range(10_000):
            players = [f"{sender}-{round_number}-{n}" for n in range(5)]
            results = game.batch([game.event(each, 1, "2026-11-01T00:00:00Z") for each in players])
            for player, result in zip(players, results, strict=True):
                if result["status"] == "accepted":
                    acknowledged.append(player)
                else:
                    assert result["error"]["code"] == "season_closed"
            if stop.is_set():
                return

    with ThreadPoolExecutor(4) as pool:
        senders = [pool.submit(send, sender) for sender in range(4)]
        try:
            eventually(lambda: len(acknowledged) > 100)
            end_season(game)
        finally:
            stop.set()
        for sender in senders:
            sender.result()
    entries = every_page(game, f"{SEASON}/results", "entries", limit=1000)
    assert {entry["score"] for entry in entries} == {1}
    return sorted(acknowledged), sorted(entry["playerId"] for entry in entries)


@pytest.mark.parametrize("attempt", range(3))
def test_every_acknowledged_event_is_in_the_results_and_no_other(game, attempt):
    acknowledged, final = race_submitters_against_the_end(game)
    assert acknowledged == final


@pytest.mark.parametrize(("locking", "expected"), [(True, ["early", "slow"]), (False, ["early"])])
def test_acceptance_in_flight_holds_off_the_end_only_through_its_lock(game, locking, expected):
    """The case without the lock is the control: it shows that this race can lose an event."""
    start_season(game)
    game.submit("early", 2)
    game.player("slow")
    end_season(game, until="closed")
    lock = locks.wait_out_acceptances if locking else lambda _: None
    slow = game.event("slow", 1, "2026-11-01T00:00:00Z", playerName="Slow")
    with mock.patch.object(locks, "wait_out_acceptances", lock), ThreadPoolExecutor(2) as pool:
        with own_connection() as other:  # Its row lock stalls the acceptance half-way.
            other.execute("SELECT FROM boards_player WHERE external_id = 'slow' FOR UPDATE")
            sent = pool.submit(game.post, slow)
            eventually(lambda: someone_waits_for("transactionid"))
            ending = pool.submit(end_season, game)
            eventually(lambda: ending.done() or (locking and someone_waits_for("advisory")))
        assert sent.result().status_code == 202
        ending.result()
    assert ids(game.get(f"{SEASON}/results")) == expected


STEPS_OF_FINALIZING = [
    (finalize, "_copy_boards"),
    (finalize, "checksums_of"),
    (finalize, "_add_revision"),
    (finalize, "own_mode"),
    (lifecycle, "move_on"),
    (finalize, "_publish"),
]


@pytest.mark.parametrize(("module", "step"), STEPS_OF_FINALIZING)
def test_worker_killed_after_any_step_of_finalizing_leaves_one_whole_revision(
    game, workers, module, step
):
    start_season(game, [{"id": "gold", "toRank": 1}], scopes=["eu"])
    game.fill([game.event(f"p{n}", n, scopeId="eu") for n in range(3)])
    end_season(game, until="review")
    original, deaths = getattr(module, step), []

    def then_die(*arguments, **options):
        result = original(*arguments, **options)
        deaths.append(step)
        connection.connection.close()  # All that PostgreSQL sees of a killed process.
        return result

    with mock.patch.object(module, step, then_die):
        with (
            workers.paused(tasks.finalize),
            mock.patch("api.season_steps.WAIT_SECONDS", 0),
        ):
            body_of(transition(game, "finalized"), 202)
        eventually(lambda: deaths)
        with workers.paused():
            assert state_of(game) == "review"
            assert not PlayerResult.objects.filter(player__game__slug=game.id).exists()
    eventually(lambda: state_of(game) == "finalized")
    assert Revision.objects.filter(season__mode__game__slug=game.id).count() == 1
    assert scores(game.get(f"{SEASON}/results", scope="eu")) == [("p2", 2), ("p1", 1), ("p0", 0)]
    assert [grant["playerId"] for grant in game.get(f"{SEASON}/rewards")["rewards"]] == ["p2"]
    assert audit_of(game, "S7").count("season.finalized") == 1


def test_moving_an_empty_season_withdraws_the_request_to_finalize_it(game, workers):
    start_season(game)
    end_season(game, until="review")
    with workers.paused(tasks.finalize), mock.patch("api.season_steps.WAIT_SECONDS", 0):
        body_of(transition(game, "finalized"), 202)
        game.put(SEASON, {"startsAt": "2026-11-01T00:00:00Z"})
    game.submit("ava", 1)
    end_season(game, until="review")
    assert not FinalizeRequest.objects.filter(season__mode__game__slug=game.id).exists()
    assert state_of(game) == "review"


@pytest.mark.parametrize("stalls_late", [False, True])
def test_step_that_meets_a_stalled_writer_keeps_no_submit_out(
    game, workers, monkeypatch, stalls_late
):
    if stalls_late:  # Just after the step has looked.
        monkeypatch.setattr(lifecycle, "has_stalled_writer", lambda _: False)
    game.mode(schedules=DAILY)
    game.submit("ava", 1)
    seasons = Season.objects.filter(mode__game__slug=game.id)
    with workers.paused(), own_connection() as stalled, ThreadPoolExecutor() as pool:
        stalled.execute(*locks.sql.call("own", kind=locks._WRITER, id=seasons[0].mode_id))
        stalled.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        seasons.update(next_step_at=datetime(2020, 1, 1, tzinfo=UTC))
        stepping = pool.submit(lifecycle.step_due_seasons, datetime.now(UTC))
        try:
            eventually(lambda: someone_waits_for("advisory") or stepping.done())
            assert game.post(game.event("ben", 2)).status_code == 202
            stepping.result(timeout=10)
        finally:
            stalled.close()
