"""The rollover beside other leagues, and beside what is under way at the season's end."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from boards import audit
from boards.models import Mode
from foundation.http.problems import Problem
from scoring import tasks
from scoring.accepting import accept
from scoring.editing.seasons import SeasonDates, save_season
from scoring.leagues import rollover
from tests.scoring.leagues.playing import (
    WEEKS,
    groups,
    league,
    manual_league,
    next_tiers,
    place,
    slug,
    week,
)
from tests.support.client import body_of, ids
from tests.support.clock import clock_at
from tests.support.seasons import SEASON, end_season


@contextmanager
def troubled(game, trouble):
    """`trouble` is called before each attempt to roll this game's league over."""
    mode_id, close = Mode.objects.get(game__slug=game.id).id, rollover._close

    def with_trouble(season, now):
        if season.mode_id == mode_id:
            trouble()
        return close(season, now)

    with mock.patch.object(rollover, "_close", with_trouble):
        yield


@pytest.fixture
def two_leagues(new_game):
    games = new_game(), new_game()
    for game in games:
        manual_league(game)
        game.submit("a", 1)
    return games


def test_slow_league_holds_up_no_other(two_leagues):
    slow, other = two_leagues
    begun, freed = threading.Event(), threading.Event()
    with troubled(slow, lambda: (begun.set(), freed.wait(60))):
        try:
            end_season(slow, until="closed")
            assert begun.wait(15)
            end_season(other, until="closed")
            assert next_tiers(other, "a", "S7") == ["silver"]
        finally:
            freed.set()
        assert next_tiers(slow, "a", "S7") == ["silver"]


def test_failing_league_rests_and_holds_up_no_other(two_leagues, monkeypatch):
    monkeypatch.setattr(rollover, "RETRY_AFTER_SECONDS", 600)
    failing, other = two_leagues
    failure = mock.Mock(side_effect=ZeroDivisionError)
    with troubled(failing, failure):
        for game in two_leagues:
            end_season(game, until="closed")
        assert next_tiers(other, "a", "S7") == ["silver"]
        for _ in range(2):
            tasks.move_leagues()
    assert failure.call_count == 1
    rollover.pacing.pause(f"league:{Mode.objects.get(game__slug=failing.id).id}", 0)
    assert next_tiers(failing, "a", "S7") == ["silver"]


def test_score_stored_after_the_rollover_is_not_said_to_have_come_in_time(game, workers):
    judged, rolled_over, store = threading.Event(), threading.Event(), accept._store

    def stalled(*arguments):
        judged.set()
        rolled_over.wait(60)
        return store(*arguments)

    with week(1), workers.paused(tasks.step_seasons), ThreadPoolExecutor(1) as sender:
        game.mode(schedules=league())
        game.submit("a", 1)
        event = game.event("b", 9, f"{WEEKS[1]}T10:00:00Z")
        with mock.patch.object(accept, "_store", stalled):
            sent = sender.submit(game.post, event)
            assert judged.wait(15)
            with week(2, "00:00:01"):
                try:
                    assert next_tiers(game, "a", slug(1)) == ["silver"]
                finally:
                    rolled_over.set()
                body_of(sent.result(), 202)
                assert game.get(f"events/{event['eventId']}")["receivedAt"].startswith(WEEKS[2])


def test_end_cannot_be_put_off_once_players_have_moved(game, workers):
    start, end = datetime(2026, 6, 1, tzinfo=UTC), datetime(2026, 6, 8, tzinfo=UTC)
    with week(1), workers.paused(tasks.step_seasons):
        game.mode(schedules=league("manual"))
        game.put(SEASON, {"startsAt": start.isoformat(), "endsAt": end.isoformat()})
        game.submit("a", 1)
        asked_at, mode_id = datetime.now(UTC), Mode.objects.get(game__slug=game.id).id
        with week(2, "00:00:01"):
            assert next_tiers(game, "a", "S7") == ["silver"]
            later = SeasonDates(start, end + timedelta(days=1))
            with pytest.raises(Problem, match="has ended with scores"):
                save_season(audit.COMMAND_LINE, mode_id, "S7", later, asked_at)


def test_first_score_of_a_season_changes_no_tier_that_the_next_has_taken(game):
    with week(1):
        game.mode(schedules=league())
        with week(2, "00:00:01"):
            game.submit("a", 1)
        with clock_at("2026-06-07T23:59:00Z"):  # A web server whose clock is behind.
            game.submit("a", 1)
        with week(2, "00:00:02"):
            assert next_tiers(game, "a", slug(1)) == [place(game, "a")["tier"]] == ["bronze"]
            assert groups(game, "a", slug(1)) == {"a": "bronze-1"}
            assert ids(game.top(f"solo:{slug(1)}:league:a")) == ["a"]
