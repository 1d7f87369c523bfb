"""The probes."""

from unittest import mock

import pytest
from django.db import OperationalError
from redis import RedisError

from leaderboard_site import health
from tests.support.client import ANONYMOUS, problem_of
from tests.support.waiting import eventually


def probe(game, path, **options):
    return game.call("GET", path, by=ANONYMOUS, **options)


def assert_alive_but_not_ready(game):
    refused = probe(game, "/readyz")
    assert problem_of(refused) == (503, "unavailable")
    assert int(refused.headers["retry-after"]) > 0
    assert probe(game, "/healthz").status_code == 200


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_probe_needs_no_credential_or_listed_host(game, path):
    eventually(lambda: probe(game, path, headers={"Host": "pod.example"}).status_code == 200)


def test_not_ready_while_no_worker_runs(game, workers):
    with workers.paused():
        eventually(lambda: probe(game, "/readyz").status_code != 200)
        assert_alive_but_not_ready(game)
    eventually(lambda: probe(game, "/readyz").status_code == 200)


@pytest.mark.parametrize(
    ("store", "method", "error"),
    [(health.lookups, "run", OperationalError), (health.pipeline, "call", RedisError)],
    ids=["postgres", "redis"],
)
def test_not_ready_while_a_store_does_not_answer(game, store, method, error):
    eventually(lambda: probe(game, "/readyz").status_code == 200)
    with mock.patch.object(store, method, side_effect=error):
        assert_alive_but_not_ready(game)
