"""The probes."""

import asyncio
import threading
from math import inf
from pathlib import Path
from unittest import mock

import httpx
import pytest
from django.db import OperationalError, connection, transaction
from redis import RedisError

from foundation.stores import redis
from foundation.stores.redis import shortages
from operations.monitoring import probes as health
from operations.monitoring import problems
from tests.support.client import ANONYMOUS, body_of, problem_of
from tests.support.faults import inserts_fail
from tests.support.metrics import scrape
from tests.support.waiting import eventually


def probe(game, path, **options):
    return game.call("GET", path, by=ANONYMOUS, **options)


def readiness(game):
    answer = probe(game, "/readyz")
    return answer.status_code, answer.json().get("problems", [])


def assert_alive_but_not_ready(game, problem):
    refused = probe(game, "/readyz")
    assert refused.json()["problems"] == [problem]
    assert refused.json()["detail"] == problems.DETAILS[problem]
    assert problem_of(refused) == (503, "unavailable")
    assert int(refused.headers["retry-after"]) > 0
    assert probe(game, "/healthz").status_code == 200


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_probe_needs_no_credential_or_listed_host(game, path):
    eventually(lambda: probe(game, path, headers={"Host": "pod.example"}).status_code == 200)


def test_not_ready_while_no_worker_runs(game, workers):
    with workers.paused():
        eventually(lambda: probe(game, "/readyz").status_code != 200)
        assert_alive_but_not_ready(game, "workers_silent")
    eventually(lambda: probe(game, "/readyz").status_code == 200)


@pytest.mark.parametrize(
    ("name", "store", "method", "error"),
    [
        ("postgres", health.lookups, "run", OperationalError),
        ("redis", health.common, "call", RedisError),
    ],
    ids=["postgres", "redis"],
)
def test_not_ready_while_a_store_does_not_answer(game, name, store, method, error):
    eventually(lambda: probe(game, "/readyz").status_code == 200)
    with mock.patch.object(store, method, side_effect=error):
        assert_alive_but_not_ready(game, f"{name}_down")


@pytest.fixture(autouse=True)
def next_shortage_is_noted(monkeypatch):
    monkeypatch.setattr(shortages, "_noted_at", dict.fromkeys(shortages.KINDS, -inf))


def test_full_redis_is_named_while_scores_are_still_taken(service, game, workers):
    game.mode()
    assert scrape(service)("problem") == 0
    redis.client().config_set("maxmemory", 1)
    try:
        assert readiness(game) == (200, ["redis_full"])
        assert probe(game, "/readyz").json()["status"] == "degraded"
        body_of(game.post(game.event("ava", 1)), 202)
        eventually(lambda: redis.client().exists("fr:shortage:redis_full"))
    finally:
        redis.client().config_set("maxmemory", 0)
    # A rebuild that runs out frees what it took, so the problem must outlast the shortage.
    assert scrape(service)("problem", code="redis_full") == 1


def test_write_that_finds_the_disk_full_is_named(service, game):
    game.mode()
    with inserts_fail("scoring_receipt", "true", "53100"):
        assert "disk is full" in body_of(game.post(game.event("ava", 1)), 503)["detail"]
    assert_alive_but_not_ready(game, "disk_full")
    assert scrape(service)("problem", code="disk_full") == 1


def test_full_disk_is_found_without_any_write(game):
    """PostgreSQL's next temporary file is made to be /dev/full, where every write fails."""
    if not Path("/dev/full").exists():
        pytest.skip("This system has no /dev/full.")
    connection.close()
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_setting('data_directory'), pg_backend_pid()")
        directory, pid = cursor.fetchone()
    temporary = Path(directory, "base", "pgsql_tmp")
    eventually(lambda: probe(game, "/readyz") and temporary.exists())
    (temporary / f"pgsql_tmp{pid}.0").symlink_to("/dev/full")
    assert problems._is_disk_full.__wrapped__()
    assert not problems._is_disk_full.__wrapped__()


@pytest.mark.parametrize(
    ("setting", "problem"),
    [
        ("TRANSACTION READ ONLY", "database_read_only"),
        ("LOCAL synchronous_commit = off", "database_unsafe"),
    ],
)
def test_setting_that_changed_since_the_start_is_named(database, setting, problem):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"SET {setting}")
        assert problems.in_postgres() == {problem}


def test_flood_of_probes_shares_its_queries(service, monkeypatch):
    all_wait, queries = threading.Event(), []
    monkeypatch.setattr(problems, "in_postgres", lambda: queries.append(all_wait.wait(30)) or set())

    async def flood():
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=30) as client:
            await asyncio.gather(*(client.get(f"{service.url}/readyz") for _ in range(30)))

    flooder = threading.Thread(target=asyncio.run, args=[flood()])
    with mock.patch.object(health._readiness, "submit", wraps=health._readiness.submit) as asked:
        flooder.start()
        try:
            eventually(lambda: asked.call_count == 30)
        finally:
            all_wait.set()
            flooder.join()
    assert 1 <= len(queries) <= 2
