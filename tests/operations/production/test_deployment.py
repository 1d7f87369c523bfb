"""One production deployment, shared by every test here: behind TLS, stopped, and restored."""

import json
import shutil
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import psutil
import psycopg
import pytest
from websockets.sync.client import connect

from foundation.http.messages import MAX_BODY_BYTES
from operations.local import ports
from operations.local.stores import private_stores
from operations.production.launch import OPEN_FILES
from tests.operations.local.up_process import Up, alive
from tests.operations.production.deployment import (
    DOMAIN,
    PROCESSES,
    SERVICES,
    Deployment,
    Proxy,
    finished,
    new_database,
)
from tests.support.client import GameClient, body_of, problem_of, scores
from tests.support.moderating import decide
from tests.support.seasons import SEASON, end_season, start_season, transition
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

PASSWORD = "a long way from guessable"


@pytest.fixture(scope="module")
def migrated(tmp_path_factory):
    directory = tmp_path_factory.mktemp("production")
    with private_stores(directory / "stores") as stores:
        deployment = Deployment(directory, stores)
        together = [deployment.launch(*SERVICES["migrate"]["command"]) for _ in range(2)]
        deployment.migration_logs = [finished(each) for each in together]
        try:
            yield deployment
        finally:
            deployment.stop()


@pytest.fixture
def deployment(migrated):
    if not migrated.processes:
        migrated.start()
    return migrated


@pytest.fixture(scope="module")
def arena(migrated):
    if not migrated.processes:
        migrated.start()
    game = migrated.add_game("arena")
    yield game
    game.close()


@contextmanager
def proxy_to(port, directory):
    if not shutil.which("caddy"):
        pytest.skip("Install caddy")
    proxy = Proxy(directory, port)
    try:
        yield proxy.ready()
    finally:
        proxy.stop()


@pytest.fixture(scope="module")
def proxy(migrated, arena, tmp_path_factory):
    with proxy_to(migrated.port, tmp_path_factory.mktemp("proxy")) as running:
        yield running


def bearer(game):
    return {"Authorization": f"Bearer {game.keys['manager']}"}


def test_migrations_started_together_take_turns(migrated):
    idle = ["No migrations to apply" in log for log in migrated.migration_logs]
    assert sorted(idle) == [False, True]


def test_deployment_check_is_clean(migrated):
    output = migrated.run("check", "--deploy", LIVE_MAX_CONNECTIONS="10")
    assert output == "System check identified no issues (2 silenced).\n"


@pytest.mark.skipif(not psutil.LINUX, reason="reads another process's limits")
def test_web_process_raises_its_limit_on_open_files(deployment):
    soft, hard = psutil.Process(deployment.processes["web"].pid).rlimit(psutil.RLIMIT_NOFILE)
    assert soft == min(OPEN_FILES, hard)


def test_console_sign_in_over_tls(deployment, proxy):
    account = ("createsuperuser", "--no-input", "--username=root", "--email=root@example.com")
    deployment.run(*account, DJANGO_SUPERUSER_PASSWORD=PASSWORD)
    with proxy.client() as browser:
        page = browser.get("/admin/", follow_redirects=True)
        assert str(page.url) == f"{proxy.url}/admin/login/?next=/admin/"
        assert page.headers["strict-transport-security"] == "max-age=31536000"
        token = browser.cookies["csrftoken"]
        form = {"username": "root", "password": PASSWORD, "csrfmiddlewaretoken": token}
        for origin, status in [(f"http://{DOMAIN}:{proxy.port}", 403), (proxy.url, 302)]:
            answer = browser.post("/admin/login/", data=form, headers={"Origin": origin})
            assert answer.status_code == status
        secure = {cookie.name: cookie.secure for cookie in browser.cookies.jar}
        assert secure == {"csrftoken": True, "sessionid": True, "known_browser": True}
        assert browser.get("/admin/").status_code == 200
        assert browser.get("/static/admin/js/core.js").status_code == 200


def test_plain_http_is_sent_to_https(deployment, proxy):
    for port in (proxy.http_port, deployment.port):
        answer = httpx.get(f"http://{DOMAIN}:{port}/admin/login/", trust_env=False)
        assert answer.status_code in (301, 308)
        assert answer.headers["location"].startswith(f"https://{DOMAIN}")
        assert not answer.cookies


@pytest.mark.skipif(not psutil.LINUX, reason="needs a second loopback address")
@pytest.mark.parametrize(("peer", "status"), [("127.0.0.1", 200), ("127.0.0.2", 400)])
def test_forwarded_proto_is_believed_only_from_a_trusted_proxy(deployment, peer, status):
    with httpx.Client(transport=httpx.HTTPTransport(local_address=peer)) as client:
        answer = client.get(
            f"{deployment.url}/admin/login/", headers={"X-Forwarded-Proto": "https"}
        )
    assert answer.status_code == status
    assert ("127.0.0.2, which TRUSTED_PROXIES does not list" in answer.text) == (status == 400)


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_probes_answer_by_address_and_through_the_proxy(deployment, proxy, path):
    with proxy.client() as client:
        for url in (f"http://{ports.HOST}:{deployment.port}{path}", path):
            eventually(lambda url=url: client.get(url).status_code == 200)


def test_largest_body_passes_the_proxy_and_a_larger_gets_the_apis_error(arena, proxy):
    body = json.dumps(arena.event("padded", 1)).ljust(MAX_BODY_BYTES)
    with proxy.client(headers=bearer(arena)) as client:
        assert client.post("/v1/scores", content=body).status_code == 202
        assert problem_of(client.post("/v1/scores", content=body + " ")) == (413, "too_large")


def await_leader(messages, player):
    for message in messages:
        if message["type"] == "snapshot" and message["entries"][0]["playerId"] == player:
            return
    pytest.fail("the stream ended")


def test_live_boards_pass_the_proxy_and_leave_no_token_in_its_log(arena, proxy):
    arena.submit("ava", 100)
    token = arena.token("ava")
    path = f"/v1/boards/arena:solo/live?top=1&token={token}"
    logged = proxy.log.count('"http.log.access')
    with (
        proxy.client() as client,
        client.stream("GET", path) as stream,
        connect(f"wss://{DOMAIN}:{proxy.port}{path}", ssl=proxy.tls, proxy=None) as websocket,
    ):
        events = (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:"))
        frames = (json.loads(websocket.recv(30)) for _ in range(100))
        for leader, score in [("ava", 101), ("ben", 200)]:
            arena.submit(leader, score)
            await_leader(events, leader)
            await_leader(frames, leader)
    httpx.get(f"http://{DOMAIN}:{proxy.http_port}{path}", trust_env=False)
    eventually(lambda: proxy.log.count('"http.log.access') >= logged + 3)
    assert token not in proxy.log
    assert "arena" not in proxy.log


def test_proxy_logs_no_token_or_player_when_the_web_process_is_down(tmp_path):
    with socket.socket() as deaf:
        deaf.bind((ports.HOST, 0))
        with proxy_to(deaf.getsockname()[1], tmp_path) as proxy, proxy.client() as client:
            referer = {"Referer": f"{proxy.url}/?token=hunter2"}
            path = "/v1/boards/a:b/players/hunter2/rank?token=hunter2"
            assert client.get(path, headers=referer).status_code == 502
    assert '"http.log.error' in proxy.log
    assert "hunter2" not in proxy.log


def test_sigterm_finishes_requests_and_abandons_a_stuck_task(deployment, arena):
    arena.settle()
    with (
        psycopg.connect(deployment.settings["DATABASE_URL"]) as standings,
        psycopg.connect(deployment.settings["DATABASE_URL"]) as events,
        ThreadPoolExecutor() as sender,
    ):

        def is_awaited(holder, table):
            waits = "SELECT FROM pg_locks WHERE NOT granted AND relation = %s::regclass"
            return holder.execute(waits, [table]).rowcount

        def takes_no_new_connection():
            with socket.socket() as line:
                return line.connect_ex(("127.0.0.1", deployment.port))

        standings.execute("LOCK boards_standing IN EXCLUSIVE MODE")
        body_of(arena.post(arena.event("unapplied", 7)), 202)
        eventually(lambda: is_awaited(standings, "boards_standing"))
        events.execute("LOCK scoring_storedevent IN EXCLUSIVE MODE")
        in_flight = sender.submit(arena.post, arena.event("in-flight", 8))
        eventually(lambda: is_awaited(events, "scoring_storedevent"))

        family = deployment.family()
        deployment.signal_stop()
        eventually(takes_no_new_connection)
        events.rollback()
        assert in_flight.result().status_code == 202
        assert deployment.await_stop() == dict.fromkeys(PROCESSES, 0)
        eventually(lambda: not alive(family), seconds=5)
    assert "Abandoning" in deployment.log("worker")

    deployment.start()
    arena.settle()
    assert {("unapplied", 7), ("in-flight", 8)} <= set(scores(arena.top()))


def record_of(game):
    """All that a restore must bring back, as the API shows it."""
    game.settle("total")
    return {
        "board": game.top("total")["entries"],
        "archive": game.top("solo:S7")["entries"],
        "results": game.get(f"{SEASON}/results"),
        "rewards": game.get(f"{SEASON}/rewards"),
        "events": game.get("events"),
        "audit": game.get("audit"),
    }


@pytest.fixture(scope="module")
def backup(migrated, arena):
    """A game with an archived season and a decision, the file, and what the file should hold."""
    game = migrated.add_game("kept")
    start_season(game, rewards=[{"id": "first", "toRank": 1, "reward": {"coins": 5}}])
    game.submit("zoë", 10, playerName="Zoë")
    game.submit("ben", 20)
    end_season(game)
    body_of(transition(game, "archived"), 200)
    game.mode("total", policy="cumulative")
    for player, score in [("zoë", 5), ("ben", 3), ("ben", 900)]:
        game.submit(player, score, modeId="total", eventId=f"sum-{score}")
    decide(game, "invalidate", eventId="sum-900")
    record = record_of(game)
    file = migrated.directory / "flowrank.dump"
    migrated.run("backup", file)
    yield game, file, record
    game.close()


def test_backup_is_private_and_nothing_is_overwritten(deployment, backup):
    _, file, _ = backup
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    again, restore = deployment.launch("backup", file), deployment.launch("restore", file)
    assert "exists" in finished(again, status=1)
    assert "is not empty" in finished(restore, status=1)


def test_restore_beside_a_redis_that_is_ahead_with_a_new_secret_key(deployment, backup):
    game, file, record = backup
    token = game.token("ben")
    later = game.event("ben", 40, modeId="total")
    game.show(later)
    version = game.top("total")["rankingVersion"]
    assert deployment.stop() == dict.fromkeys(PROCESSES, 0)

    url = new_database(deployment.settings["DATABASE_URL"], "restored")
    deployment.settings |= {"DATABASE_URL": url, "SECRET_KEY": "another key, " + "0123456789" * 5}
    cut_short = file.with_name("cut-short.dump")
    cut_short.write_bytes(file.read_bytes()[:-200])
    assert "pg_restore failed" in deployment.run("restore", cut_short, status=1)
    deployment.run("restore", file)
    deployment.start()

    assert record_of(game) == record
    assert scores(game.top("total")) == [("zoë", 5), ("ben", 3)]
    assert game.read("total", "top", by=token).status_code == 401
    assert game.submit("zoë", 5, modeId="total", eventId="sum-5")["duplicate"]
    assert not body_of(game.post(later), 202)["duplicate"]
    game.settle("total")
    assert scores(game.top("total")) == [("ben", 43), ("zoë", 5)]
    assert game.top("total")["rankingVersion"] > version
    with psycopg.connect(url) as database, pytest.raises(psycopg.errors.RaiseException):
        database.execute("DELETE FROM scoring_event")


def test_up_restores_a_backup_into_a_new_directory(migrated, backup, tmp_path):
    game, file, record = backup
    migrated.stop()
    up = Up(tmp_path / "data", "--restore", file.name, cwd=file.parent)
    restored = GameClient(f"http://{ports.HOST}:{up.port}", game.id, game.keys)
    try:
        up.ready()
        assert record_of(restored) == record
        assert up.request("GET", f"/v1/boards/{game.id}:total/top").json()["code"] == "restoring"
        assert up.pid("demo") is None
    finally:
        restored.close()
        up.stop()
