"""The web processes and Celery's children, which share nothing but the stores."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest
from websockets.sync.client import connect

from operations.local import ports
from tests.operations.local.up_process import Up
from tests.support.environment import user_environment
from tests.support.metrics import Scrape, ask_for_metrics
from tests.support.waiting import eventually

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    up = Up(tmp_path_factory.mktemp("up") / "data", "--no-demo", LOG_LEVEL="INFO")
    try:
        yield up.ready()
    finally:
        up.stop()


def scrape(up):
    with suppress(httpx.TransportError):
        token = up.env["METRICS_TOKEN"]
        return Scrape(ask_for_metrics(f"http://127.0.0.1:{up.port}", f"Bearer {token}"))
    return lambda *_, **__: None


def records(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def test_counts_of_all_processes_add_up_and_outlast_a_restart(up):
    key = up.add_game()
    with connect(
        f"ws://127.0.0.1:{up.port}/v1/boards/my-game:solo/live?top=1",
        additional_headers={"Authorization": f"Bearer {key}"},
        proxy=None,
    ) as feed:
        feed.recv()
        eventually(lambda: scrape(up)("live_connections") == 1)
    for n in range(12):  # Each on a connection of its own, so they spread over the processes.
        event = {"eventId": n, "modeId": "solo", "playerId": n, "score": n}
        assert up.request("POST", "/v1/scores", key, json=event).status_code == 202
    web = up.pid("web")
    os.kill(web, signal.SIGTERM)
    eventually(lambda: up.pid("web") not in (web, None))
    eventually(lambda: scrape(up)("freshness_seconds_count") == 12)
    found = scrape(up)
    assert found("events_total") == found("requests_total", endpoint="scores") == 12
    assert found("live_connections") == 0


def test_web_and_workers_log_json_without_a_token_from_a_url(up):
    up.request("GET", "/v1/openapi.json").raise_for_status()
    answer = up.request("GET", "/v1/boards/a:b/live?token=unguessable&top=1")
    web, worker = (up.data / "logs" / f"{name}.log" for name in ("web", "worker"))
    eventually(lambda: answer.headers["x-request-id"] in web.read_text())
    assert "unguessable" not in web.read_text()
    by_id = {record.get("request_id"): record for record in reversed(records(web.read_text()))}
    assert by_id[answer.headers["x-request-id"]]["status"] == answer.status_code
    for name in ("web", "worker", "background", "beat"):
        lines = (up.data / "logs" / f"{name}.log").read_text().splitlines()
        assert [line for line in lines if not line.startswith("{")] == []
    assert "scoring.tasks.sweep" in {record.get("task") for record in records(worker.read_text())}


def test_uvicorn_logs_no_token_from_a_url(up):
    port = ports.any_free()
    address = f"127.0.0.1:{port}/v1/boards/a:b/live?token=unguessable"
    with subprocess.Popen(
        [sys.executable, "-m", "uvicorn", f"--port={port}", "leaderboard_site.asgi:application"],
        env=user_environment(FLOWRANK_DATA=str(up.data)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as server:
        try:
            assert any("Uvicorn running" in line for line in server.stdout)
            httpx.get(f"http://{address}", trust_env=False, verify=False)
            with connect(f"ws://{address}", proxy=None) as feed:
                feed.recv()
        finally:
            server.terminate()
        logged = server.stdout.read()
    assert "unguessable" not in logged
    assert sum("token=[hidden]" in record["message"] for record in records(logged)) == 2
