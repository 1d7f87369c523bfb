"""`flowrank consume` through crashes, outages and rebalances, on librdkafka's mock cluster."""

import signal
import time
from contextlib import closing

import pytest
from django.conf import settings
from django.db import connection, transaction

from boards import audit, locks
from boards.access.keys import revoke_key
from boards.models import Game, Mode
from scoring.models import AsideMessage, Event
from tests.support.client import scores
from tests.support.faults import inserts_fail
from tests.support.kafka import Topic, flowrank
from tests.support.pgbouncer import pgbouncer
from tests.support.service import extra_key
from tests.support.waiting import eventually

PLAYERS = 5


@pytest.fixture
def topic(game, tmp_path):
    game.mode(policy="cumulative")
    with closing(Topic(game, tmp_path)) as topic:
        yield topic


def points(game, each):
    return [game.event(f"p{n % PLAYERS}", 1) for n in range(each * PLAYERS)]


def stored(game):
    return Event.objects.filter(mode__game__slug=game.id).count()


def aside(game):
    return list(AsideMessage.objects.filter(game__slug=game.id).values_list("code", flat=True))


def soon(check):
    return eventually(check, seconds=60)


def assert_each_has(total, game, topic):
    soon(lambda: topic.committed() == topic.sent)
    game.settle()
    assert sorted(scores(game.top())) == [(f"p{n}", total) for n in range(PLAYERS)]


def test_kill_between_the_commit_and_the_offset_commit_counts_nothing_twice(game, topic):
    topic.send(*points(game, 500), b"junk")
    first = topic.consume(RDKAFKA_AUTO_COMMIT_INTERVAL_MS="600000")
    soon(lambda: stored(game) == 2500 and aside(game))
    first.kill()
    assert topic.committed() == 0
    topic.send(*points(game, 1))
    topic.consume()
    assert_each_has(501, game, topic)
    assert aside(game) == ["invalid_request"]


def test_no_offset_passes_a_message_that_is_neither_stored_nor_set_aside(game, topic):
    topic.send(*[b"junk"] * 4, *points(game, 4))
    with inserts_fail("scoring_asidemessage", "true", "53100"):  # The disk is full.
        first = topic.consume()
        soon(lambda: first.log().count("Waiting to store") > 3)
        first.terminate()
        assert first.wait(timeout=30) == 0
    assert topic.committed() == 0
    topic.consume()
    assert_each_has(4, game, topic)
    assert aside(game) == ["invalid_request"] * 4


def test_outage_longer_than_the_group_allows_is_waited_out(game, topic):
    with pgbouncer(settings.DATABASE_URL) as pooler:
        consumer = topic.consume(
            DATABASE_URL=pooler.url(),
            DIRECT_DATABASE_URL=pooler.url("session"),
            RDKAFKA_MAX_POLL_INTERVAL_MS="4000",
        )
        topic.send(*points(game, 10))
        assert_each_has(10, game, topic)
        pooler.kill()
        topic.send(*points(game, 10))
        soon(lambda: consumer.log().count("Waiting to store") > 7)
        topic.send(*points(game, 10))
        assert topic.committed() == 50
        pooler.start()
        assert_each_has(30, game, topic)
    assert "MAXPOLL" in consumer.log()
    assert aside(game) == []


def test_refusal_for_now_sets_nothing_aside(game, topic):
    consumer = topic.consume()
    topic.send(*points(game, 1))
    assert_each_has(1, game, topic)
    mode_id = Mode.objects.get(game__slug=game.id).id
    with transaction.atomic(), connection.cursor() as cursor:
        locks.own_mode(mode_id)
        topic.send(*points(game, 1))
        soon(lambda: cursor.execute("SELECT") and "mode is being changed" in consumer.log())
    assert_each_has(2, game, topic)
    assert aside(game) == []


def test_consumers_that_join_leave_and_die_under_load_lose_nothing(game, topic):
    rounds = 0

    def sending_until(check):
        nonlocal rounds
        while not check():
            assert rounds < 1500
            topic.send(*points(game, 2))
            rounds += 1
            time.sleep(0.05)

    def has_partitions(consumer):
        return lambda: "Fetch topic scores" in consumer.log()

    telling = {"RDKAFKA_DEBUG": "fetch", "LOG_LEVEL": "DEBUG"}
    first = topic.consume(**telling)
    sending_until(has_partitions(first))
    second = topic.consume(**telling)
    sending_until(has_partitions(second))
    first.kill()
    third = topic.consume(**telling)
    sending_until(has_partitions(third))
    second.terminate()
    sending_until(lambda: second.poll() is not None)
    assert second.returncode == 0
    assert_each_has(2 * rounds, game, topic)
    assert aside(game) == []


def test_event_that_cannot_be_stored_holds_up_no_other(game, topic):
    topic.send(*points(game, 10), game.event("p0", 0, eventId="poison"), *points(game, 10))
    with inserts_fail("scoring_storedevent", "NEW.external_text = 'poison'", "22000"):
        topic.consume()
        assert_each_has(20, game, topic)
    assert aside(game) == ["internal_error"]
    assert flowrank(game, "aside", "retry", game.id, "--all") == "Accepted 1.\n"
    assert (stored(game), aside(game)) == (101, [])


def test_key_is_kept_to_its_rate_and_revoking_it_skips_nothing(game, topic):
    key = extra_key(game, rate=20)
    topic.send(*points(game, 20))
    consumer = topic.consume(CONSUMER_KEY=key)
    assert_each_has(20, game, topic)
    times = sorted(Event.objects.filter(mode__game__slug=game.id).values_list("received_at"))
    assert (times[-1][0] - times[0][0]).total_seconds() > 2.5

    revoke_key(audit.COMMAND_LINE, Game.objects.get(slug=game.id), key)
    soon(lambda: game.post(game.event("p0", 0), by=key).status_code == 401)
    topic.send(*points(game, 1))
    assert consumer.wait(timeout=60) == 1
    assert "revoked" in consumer.log()
    assert (topic.committed(), aside(game)) == (100, [])


def test_corrupt_record_is_neither_counted_nor_passed_over(game, topic):
    topic.send_damaged(game.event("p0", 9))
    topic.send(*points(game, 1))
    consumer = topic.consume()
    soon(lambda: consumer.poll() is not None or stored(game) == topic.sent)
    assert consumer.poll() == 1, consumer.log()
    assert "Cannot read partition 0" in consumer.log()
    assert stored(game) <= PLAYERS - 1  # One of them lies behind it.
    assert topic.committed() <= stored(game)


def test_key_that_may_not_submit_is_refused(game, topic):
    for key, complaint in [("", "Set CONSUMER_KEY"), (game.keys["moderator"], "Use a server key")]:
        variables = {"CONSUMER_KEY": key, "RDKAFKA_BOOTSTRAP_SERVERS": topic.brokers}
        assert complaint in flowrank(game, "consume", "scores", status=1, **variables)


def test_frozen_broker_is_waited_for_and_does_not_delay_a_stop(game, topic):
    consumer = topic.consume(
        RDKAFKA_SASL_PASSWORD="hunter2-x", RDKAFKA_DEBUG="conf", LOG_LEVEL="DEBUG"
    )
    topic.send(*points(game, 1))
    assert_each_has(1, game, topic)
    topic.cluster.send_signal(signal.SIGSTOP)
    soon(lambda: "SESSTMOUT" in consumer.log())
    topic.cluster.send_signal(signal.SIGCONT)
    topic.send(*points(game, 1))
    assert_each_has(2, game, topic)
    topic.cluster.send_signal(signal.SIGSTOP)
    consumer.terminate()
    assert consumer.wait(timeout=10) == 0
    assert "sasl.password" in consumer.log()
    assert "hunter2-x" not in consumer.log()
