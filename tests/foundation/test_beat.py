"""Beat's scheduler, sending to the real broker."""

import json
import socket
from collections import Counter
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
import time_machine

from foundation import environment
from foundation.stores import redis
from foundation.workers import beat
from foundation.workers.app import BACKGROUND, SCORES, app

QUEUES = [f"fr:celery:{name}" for name in (SCORES, BACKGROUND)]


@pytest.fixture
def tick_at():
    """Ticks at so many seconds, and gives the wait that is asked for and the tasks sent."""
    app.loader.import_default_modules()
    scheduler, client = beat.SteadyScheduler(app), redis.client()

    def tick(seconds):
        client.delete(*QUEUES)
        with mock.patch.object(beat, "time", mock.Mock(monotonic=lambda: seconds)):
            wait = scheduler.tick()
        messages = [each for queue in QUEUES for each in client.lrange(queue, 0, -1)]
        return wait, Counter(json.loads(each)["headers"]["task"] for each in messages)

    yield tick
    client.delete(*QUEUES)


def test_each_task_is_sent_at_its_own_pace_and_missed_turns_are_not_made_up(tick_at):
    all_once = Counter(entry["task"] for entry in app.conf.beat_schedule.values())
    assert tick_at(0) == (0.5, all_once)
    assert tick_at(0.25) == (0.25, {})
    assert tick_at(0.5) == (0.5, {"scoring.tasks.sweep": 1})
    assert tick_at(86_400) == (0.5, all_once)


def test_sweeps_go_on_when_the_clock_is_set_back(tick_at):
    tick_at(0)
    with time_machine.travel(datetime.now(UTC) - timedelta(hours=1)):
        assert tick_at(0.5) == (0.5, {"scoring.tasks.sweep": 1})


def test_beat_that_starts_before_redis_sends_at_its_next_turn(tick_at):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        away = redis.Store("REDIS_URL")
        away.url = f"redis://127.0.0.1:{deaf.getsockname()[1]}/0"
        with mock.patch.object(redis, "common", away):
            assert tick_at(0) == (0.5, {})
    assert tick_at(0.5) == (0.5, {"scoring.tasks.sweep": 1})


@pytest.mark.parametrize("name", ["BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL"])
def test_another_projects_broker_is_not_used(settings, monkeypatch, name):
    monkeypatch.delenv("FLOWRANK_DATA", raising=False)
    monkeypatch.setenv("DATABASE_URL", settings.DATABASE_URL)
    monkeypatch.setenv(f"CELERY_{name}", "memory://")
    environment.load()
    assert app.conf.broker_read_url == app.conf.broker_write_url == settings.CELERY_BROKER_URL
