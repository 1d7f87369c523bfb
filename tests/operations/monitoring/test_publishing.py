import time
from unittest import mock

import pytest
from redis import TimeoutError as RedisTimeout

from foundation.monitoring import layout, publishing
from foundation.monitoring.instruments import Counter, Gauge, Histogram, Metric
from foundation.monitoring.publishing import Publisher
from foundation.stores import redis
from operations.monitoring import history


@pytest.fixture
def publisher(request):
    """Alone in this process, with none of the product's metrics."""
    running = list(publishing._publishers.values())
    for each in running:
        each._lock.acquire()
    with mock.patch.dict(Metric.all, clear=True):
        yield Publisher()
    for each in running:
        each._lock.release()


def total(metric):
    return metric.total(publishing.published(redis.client().info()["run_id"]))


def test_counts_made_in_an_outage_arrive_later_at_their_own_time(publisher):
    counter = Counter("test_outage", "", charted=True)
    now = time.time()
    with mock.patch.object(redis.common, "send", side_effect=RedisTimeout):
        for seconds_ago, count in [(100, 1), (50, 2), (50, 3)]:
            counter.labels().inc(count)
            with mock.patch.object(publishing, "time", mock.Mock(time=lambda: now - seconds_ago)):  # noqa: B023
                publisher.publish()
    publisher.publish()
    assert total(counter) == 6
    counts = {slot.began_at: counter.total(slot.figures) for slot in history.read(layout.RECENT)}
    assert [counts[(now - ago) // 10 * 10] for ago in (100, 50)] == [1, 5]


def test_batch_whose_answer_was_lost_counts_once(publisher):
    counter, send = Counter("test_lost_answer", ""), redis.common.send

    def taken_in_silence(commands):
        send(commands)
        raise RedisTimeout

    for _ in range(2):
        counter.labels().inc()
        publisher.publish()
        counter.labels().inc()
        with mock.patch.object(redis.common, "send", taken_in_silence):
            publisher.publish()
    publisher.publish()
    assert total(counter) == 4


def test_totals_from_another_run_of_redis_restart_from_zero(publisher):
    counter = Counter("test_snapshot", "")
    counter.labels().inc(100)
    publisher.publish()
    redis.client().hset(layout.TOTALS, "run", "earlier")
    assert total(counter) == 0
    counter.labels().inc()
    publisher.publish()
    assert total(counter) == 1


def test_gauges_are_summed_over_the_processes_that_still_report(publisher):
    gauge = Gauge("test_clients", "")
    gauge.labels().inc(3)
    other = Publisher()
    publisher.publish()
    other.publish()
    assert total(gauge) == 6
    with mock.patch.object(publishing, "GAUGES_HOLD_SECONDS", -1):
        other.publish()
    assert total(gauge) == 3
    gauge.labels().inc(-3)
    publisher.publish()
    assert total(gauge) == 0


def test_quantiles_are_interpolated_within_a_bucket(publisher):
    histogram = Histogram("test_seconds", "", bounds=[1, 2, 10])
    assert histogram.quantile(0.5, {}) is None
    for value, times in [(1, 50), (1.1, 40), (3, 8), (99, 2)]:
        histogram.labels().observe(value, times)
    totals = dict(histogram.local())
    found = [histogram.quantile(share, totals) for share in (0.5, 0.7, 0.94, 0.99)]
    assert found == pytest.approx([1, 1.5, 6, 10])
