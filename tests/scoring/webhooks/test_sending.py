"""From an announcement to a receiver."""

import json
import threading
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from unittest.mock import Mock

import pytest
from django.db import transaction

from boards import locks, wakeups
from boards.models import AuditEntry, Game
from scoring import tasks
from scoring.models import Delivery
from scoring.webhooks import attempts, posting, retries
from scoring.webhooks.messages import announce
from scoring.webhooks.payloads import EXPANDERS
from tests.scoring.webhooks.owing import deliveries, error_of, numbers, once, owe
from tests.support.client import body_of, problem_of
from tests.support.metrics import scrape
from tests.support.receiver import endless, hang, status
from tests.support.waiting import eventually


def test_message_arrives_signed(game, receiver):
    secret = receiver.subscribe(game)
    at = datetime(2024, 5, 1, 12, tzinfo=UTC)
    announce(Game.objects.get(slug=game.id).id, "season.opened", [{"id": "é", "startsAt": at}], at)
    [message] = receiver.wait_for(1)
    assert json.loads(message.content) == {
        "type": "season.opened",
        "timestamp": "2024-05-01T12:00:00Z",
        "data": {"id": "é", "startsAt": "2024-05-01T12:00:00Z"},
    }
    assert message.is_signed_with(secret)
    assert message.id.startswith("msg_")
    assert message.headers["content-type"] == "application/json"
    assert abs(int(message.headers["webhook-timestamp"]) - time.time()) < 5
    once(game, messageId=message.id, state="delivered", attempts=1, lastStatus=200, lastError=None)


def test_messages_arrive_once_each_and_in_order(game, receiver):
    receiver.subscribe(game)
    owe(game, *range(110))
    assert numbers(receiver.wait_for(110)) == list(range(110))
    assert len({message.id for message in receiver.received}) == 110


def test_only_the_games_takers_of_a_type_are_owed_it(game, new_game, receiver):
    other = new_game()
    receiver.subscribe(other)
    receiver.subscribe(game, "all")
    receiver.subscribe(game, "closings", types=["season.closed"])
    receiver.subscribe(game, "rewards", types=["rewards.granted"])
    owe(game, 1)
    assert [len(deliveries(game, each)) for each in ("all", "closings", "rewards")] == [1, 1, 0]
    assert deliveries(other) == []


def test_game_without_webhooks_builds_no_messages(game):
    unread = iter([{"n": 1}])
    announce(Game.objects.get(slug=game.id).id, "season.closed", unread, datetime.now(UTC))
    assert list(unread) == [{"n": 1}]


def test_rollback_owes_nothing(game, receiver):
    receiver.subscribe(game)
    with transaction.atomic():
        owe(game, 1)
        transaction.set_rollback(True)
    owe(game, 2)
    assert numbers(receiver.wait_for(1)) == [2]
    assert len(deliveries(game)) == 1


def test_commit_wakes_the_sender(game, receiver, monkeypatch):
    receiver.subscribe(game)
    woken = []
    monkeypatch.setattr(wakeups, "SEND_WEBHOOKS", Mock(wake_soon=lambda **_: woken.append(True)))
    with transaction.atomic():
        owe(game, 1)
        assert not woken
    assert woken


def test_failure_is_retried_under_the_same_id(game, new_receiver, quick_retries):
    receiver = new_receiver(status(500), status(404), status(204))
    secret = receiver.subscribe(game)
    owe(game, 1)
    delivery = once(game, state="delivered", attempts=3, lastStatus=204)
    assert [message.id for message in receiver.received] == [delivery["messageId"]] * 3
    assert all(message.is_signed_with(secret) for message in receiver.received)


def test_refused_message_does_not_hold_up_the_next(game, new_receiver):
    receiver = new_receiver(status(500))
    receiver.subscribe(game)
    owe(game, 1, 2)
    once(game, state="delivered")
    assert numbers(receiver.received) == [1, 2]
    assert [each["state"] for each in deliveries(game)] == ["pending", "delivered"]


def test_retry_after_holds_back_all_that_is_waiting(game, new_receiver):
    receiver = new_receiver(status(429, retry_after=600))
    receiver.subscribe(game)
    owe(game, 1, 2)
    once(game, lastStatus=429)
    for delivery in deliveries(game):
        wait = datetime.fromisoformat(delivery["nextAttemptAt"]) - datetime.now(UTC)
        assert 590 < wait.total_seconds() <= 600
    assert numbers(receiver.received) == [1]


@pytest.mark.parametrize("answer", [hang, endless(b"not HTTP\r\n\r\n", b"x", 0.02)])
def test_receiver_that_gives_no_answer_holds_back_the_others(
    game, new_receiver, monkeypatch, answer
):
    monkeypatch.setattr(posting, "ATTEMPT_SECONDS", 0.3)
    monkeypatch.setattr(retries, "BUSY_PAUSE_SECONDS", 600)
    new_receiver(answer).subscribe(game)
    owe(game, 1, 2, 3)

    def held():
        soon = datetime.now(UTC) + timedelta(seconds=500)
        pending = deliveries(game, state="pending")
        return [d["attempts"] for d in pending if datetime.fromisoformat(d["nextAttemptAt"]) > soon]

    eventually(lambda: held() == [0, 0])


def test_gone_disables_the_webhook_and_loses_nothing(game, new_receiver):
    receiver = new_receiver(status(410))
    receiver.subscribe(game)
    owe(game, 1, 2)
    eventually(lambda: not game.get("webhooks/main")["enabled"])
    assert AuditEntry.objects.filter(game__slug=game.id, action="webhook.disable").count() == 1
    owe(game, 3)
    tasks.send_webhooks()
    assert [each["attempts"] for each in deliveries(game)] == [1, 0, 0]
    game.put("webhooks/main", {"enabled": True})
    assert numbers(receiver.wait_for(4)) == [1, 1, 2, 3]


def test_hanging_receivers_delay_no_other(game, new_game, new_receiver):
    dead, healthy, other = new_receiver(*[hang] * 10), new_receiver(), new_game()
    for number in range(10):
        dead.subscribe(game, f"dead-{number}")
    healthy.subscribe(other)
    owe(game, 1, 2)
    dead.wait_for(10)
    owe(other, 3, 4)
    assert numbers(healthy.wait_for(2, seconds=3)) == [3, 4]
    assert numbers(dead.received) == [1] * 10


@pytest.mark.parametrize(
    "answer", [hang, endless(b"HTTP/1.1 200 OK\r\nx: ", b"x", 0.02)], ids=["silent", "dripping"]
)
def test_attempt_has_a_total_time_limit(game, new_receiver, monkeypatch, answer):
    monkeypatch.setattr(posting, "ATTEMPT_SECONDS", 0.3)
    new_receiver(answer).subscribe(game)
    owe(game, 1)
    once(game, state="pending", attempts=1, lastError="No answer came within 0.3 s.")


@pytest.mark.parametrize(
    ("piece", "gap_seconds", "body_seconds"),
    [(b"x", 0.02, 0.1), (b"x" * 8192, 0.001, 60)],
    ids=["slow", "large"],
)
def test_endless_body_is_not_waited_for(
    game, new_receiver, monkeypatch, piece, gap_seconds, body_seconds
):
    monkeypatch.setattr(posting, "BODY_SECONDS", body_seconds)
    new_receiver(endless(b"HTTP/1.1 200 OK\r\n\r\n", piece, gap_seconds)).subscribe(game)
    owe(game, 1, 2)
    eventually(lambda: len(deliveries(game, state="delivered")) == 2, 5)


def test_second_sender_returns_at_once(game, receiver, workers):
    receiver.subscribe(game)
    with workers.paused(tasks.send_webhooks), locks.try_job(locks.Job.SEND_WEBHOOKS) as taken:
        assert taken
        owe(game, 1)
        second = threading.Thread(target=tasks.send_webhooks)
        second.start()
        second.join(5)
        assert not second.is_alive()
        assert receiver.received == []
    receiver.wait_for(1)


def test_worker_killed_before_the_record_causes_a_retry(
    game, receiver, workers, quick_retries, monkeypatch
):
    class Killed(BaseException):
        pass

    def die(*_):
        raise Killed

    receiver.subscribe(game)
    monkeypatch.setattr(posting, "ATTEMPT_SECONDS", 0.5)
    with workers.paused(tasks.send_webhooks), monkeypatch.context() as dying:
        dying.setattr(attempts, "finish", die)
        owe(game, 1)
        with pytest.raises(Killed):
            tasks.send_webhooks()
        assert [(each["state"], each["attempts"]) for each in deliveries(game)] == [("pending", 1)]
    delivery = once(game, state="delivered", attempts=2)
    assert [message.id for message in receiver.received] == [delivery["messageId"]] * 2


def test_expander_fills_drops_or_fails_each_message_alone(game, receiver, monkeypatch):
    def expand(data):
        title = Game.objects.get(slug=game.id).slug
        return {1: None, 3: {"game": title, "gold": Decimal("1.10")}}[data["n"]]

    monkeypatch.setitem(EXPANDERS, "season.closed", expand)
    receiver.subscribe(game)
    owe(game, 1, 2, 3)
    once(game, state="delivered")
    [message] = receiver.received
    assert message.content.endswith(b'"data":{"game":"%s","gold":1.10}}' % game.id.encode())
    broken, _ = deliveries(game)
    assert broken["state"] == "pending"
    assert "log" in broken["lastError"]


def test_finished_deliveries_are_kept_for_thirty_days_and_failed_ones_for_good(
    game, receiver, monkeypatch
):
    monkeypatch.setattr(attempts, "ROWS_PER_DELETE", 1)
    receiver.subscribe(game, enabled=False)
    ages = [("delivered", 31), ("failed", 31), ("pending", 31), ("delivered", 29)]
    ages.append(("dismissed", 31))
    owe(game, *range(5))
    for number, (state, days) in enumerate(ages):
        row = Delivery.objects.filter(webhook__game__slug=game.id, data__n=number)
        row.update(state=state, last_attempt_at=datetime.now(UTC) - timedelta(days=days))
    kept = ["failed", "pending", "delivered"]
    eventually(lambda: [each["state"] for each in deliveries(game)] == kept)


def test_failed_delivery_can_be_resent(game, new_receiver, quick_retries):
    receiver = new_receiver(*[status(500)] * 3)
    receiver.subscribe(game)
    owe(game, 1)
    assert "500" in error_of(game)
    [message_id] = {message.id for message in receiver.received}
    assert game.call("POST", f"webhooks/main/deliveries/{message_id}/resend").status_code == 202
    once(game, state="delivered", attempts=1)
    assert [message.id for message in receiver.received] == [message_id] * 4


def test_undelivered_messages_alert_until_somebody_deals_with_them(
    service, game, new_receiver, quick_retries
):
    def waiting(kind):
        return scrape(service)("waiting", kind=kind) - before("waiting", kind=kind)

    Delivery.objects.all().delete()  # Those of earlier tests may still be failing.
    before = scrape(service)
    receiver = new_receiver(*[status(500)] * 6, status(410))
    receiver.subscribe(game)
    owe(game, 1, 2)
    eventually(lambda: waiting("failed_delivery") == 2)
    first, second = (f"webhooks/main/deliveries/{each['messageId']}" for each in deliveries(game))
    for _ in range(2):
        assert body_of(game.call("POST", f"{first}/dismiss"))["state"] == "dismissed"
    assert waiting("failed_delivery") == 1

    assert body_of(game.call("POST", "webhooks/main/deliveries/resend"), 202) == {"count": 1}
    eventually(lambda: waiting("disabled_delivery") == 1)
    assert problem_of(game.call("POST", f"{second}/dismiss")) == (409, "state_conflict")
    game.put("webhooks/main", {"enabled": True})
    once(game, state="delivered")
    assert (waiting("failed_delivery"), waiting("disabled_delivery")) == (0, 0)
