"""The real processes behind a real PgBouncer, whose small pool deals its servers out in turn."""

import csv
import io
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psycopg
import pytest

from operations.local import ports
from operations.local.stores import private_stores
from scoring.indexing.snapshots import MANY_ROWS
from tests.operations.production.deployment import Deployment, new_database
from tests.support.client import GameClient, body_of, ids, scores
from tests.support.moderating import decide
from tests.support.pgbouncer import pgbouncer
from tests.support.seasons import SEASON, end_season, start_season
from tests.support.waiting import eventually

POOL_SIZE = 4
CHECK = ("check", "--deploy", "--tag", "start")


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    with private_stores(tmp_path_factory.mktemp("stores") / "data") as running:
        yield running


@pytest.fixture(scope="module")
def pooler(stores):
    settings = {"default_pool_size": POOL_SIZE, "server_round_robin": 1}
    with pgbouncer(stores.database_url, **settings) as running:
        yield running


@pytest.fixture(scope="module")
def install(stores, pooler, tmp_path_factory):
    install = Deployment(tmp_path_factory.mktemp("install"), stores)
    install.settings |= {"DATABASE_URL": pooler.url(), "DIRECT_DATABASE_URL": stores.database_url}
    install.run("migrate")
    return install


@pytest.fixture(scope="module")
def running(install):
    try:
        install.start()
        yield install
    finally:
        install.stop()


@pytest.fixture(scope="module")
def game(running):
    return running.add_game("arena")


def new_key(install):
    return install.run("keys", "create", "arena", "--role", "server").strip()


def state_left_in(pooler):
    """What each of the pool's servers would pass on to its next client."""
    query = """
        SELECT 'statement ' || name FROM pg_prepared_statements
        UNION ALL SELECT 'cursor ' || name FROM pg_cursors WHERE name <> ''
        UNION ALL SELECT 'lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
        UNION ALL SELECT 'table ' || relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()
        UNION ALL SELECT 'channel ' || name FROM pg_listening_channels() AS name
                  WHERE name <> 'flowrank_proof'
        UNION ALL SELECT 'setting ' || name FROM pg_settings
                  WHERE source = 'session' AND setting <> reset_val
                    AND name NOT IN ('application_name', 'TimeZone')
    """
    lines = [psycopg.connect(pooler.url()) for _ in range(POOL_SIZE)]
    try:
        return [row for line in lines for row in line.execute(query).fetchall()]
    finally:
        for line in lines:
            line.rollback()
            line.close()


def test_sound_set_ups_pass_the_checks(install, pooler):
    assert "no issues" in install.run(*CHECK)
    session = pooler.url("session") + "?prepare_threshold=2"
    assert "no issues" in install.run(*CHECK, DATABASE_URL=session, DIRECT_DATABASE_URL="")


@pytest.mark.parametrize("command", [("serve", "worker"), ("migrate",), ("backup", "dump")])
def test_pool_with_no_direct_url_is_refused(install, command):
    output = install.run(*command, status=1, DIRECT_DATABASE_URL="")
    assert "Set DIRECT_DATABASE_URL to PostgreSQL's own address" in output
    assert "Traceback" not in output


def test_each_wrong_set_up_is_named(install, stores, pooler):
    other = new_database(stores.database_url, "other")
    deaf = f"postgresql://{ports.HOST}:{ports.any_free()}/flowrank"
    for name, url, complaint in [
        ("DIRECT_DATABASE_URL", pooler.url(), "DIRECT_DATABASE_URL leads to a pooler"),
        ("DIRECT_DATABASE_URL", other, "different servers, databases or roles"),
        ("DIRECT_DATABASE_URL", deaf, "DIRECT_DATABASE_URL does not"),
        ("DATABASE_URL", pooler.url("statement"), "Set its pool_mode to transaction"),
        ("DATABASE_URL", pooler.url("careless"), "connect_query"),
        ("DATABASE_URL", pooler.url() + "?prepare_threshold=2", "loses prepared statements"),
    ]:
        assert complaint in install.run(*CHECK, status=1, **{name: url})
    with psycopg.connect(stores.database_url) as server:  # Takes away what the last check prepared.
        server.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )


def test_racing_repeats_count_once(game, pooler):
    game.mode("sum", policy="cumulative")
    events = [game.event(f"p{n % 10}", n, modeId="sum") for n in range(300)]
    with ThreadPoolExecutor(12) as senders:
        answers = list(senders.map(lambda event: body_of(game.post(event), 202), events * 2))
    assert sum(answer["duplicate"] for answer in answers) == 300
    game.settle("sum")
    assert scores(game.top("sum")) == [(f"p{p}", sum(range(p, 300, 10))) for p in range(9, -1, -1)]
    assert game.rank("p7", "sum")["entry"]["rank"] == 3
    (pool,) = (each for each in pooler.show("STATS") if each["database"] == "transaction")
    assert pool["total_xact_count"] > 100


def test_revoked_key_stops_working_at_once(running, game):
    key = new_key(running)
    for _ in range(20):  # Each web process comes to know it.
        assert status_on_a_new_connection(running.url, key) == 200
    running.run("keys", "revoke", "arena", key)
    assert {status_on_a_new_connection(running.url, key) for _ in range(20)} == {401}
    assert "notifications do not arrive" not in running.log("web")


def status_on_a_new_connection(url, key):
    headers = {"Authorization": f"Bearer {key}"}
    with suppress(httpx.TransportError):
        top = f"{url}/v1/boards/arena:solo/top"
        return httpx.get(top, headers=headers, trust_env=False, verify=False).status_code


def test_server_that_skipped_the_checks_is_still_right(running, game):
    """As when PostgreSQL was down while it started."""
    port, key = ports.any_free(), new_key(running)
    url = f"http://{ports.HOST}:{port}"
    script = (
        "import uvicorn; from leaderboard_site.asgi import application;"
        f"uvicorn.run(application, port={port}, access_log=False)"
    )
    log = running.directory / "unchecked.log"
    with log.open("w") as output:
        settings = {"DIRECT_DATABASE_URL": "", "ALLOWED_HOSTS": ports.HOST}
        web = running.launch("shell", "--command", script, output=output, **settings)
    try:
        eventually(lambda: status_on_a_new_connection(url, key) == 200, seconds=60)
        eventually(lambda: "notifications do not arrive" in log.read_text())
        unchecked = GameClient(url, "arena", {"server": key})
        for n in range(20):
            body_of(unchecked.post(unchecked.event("ava", n, eventId=f"unchecked-{n}")), 202)
        running.run("keys", "revoke", "arena", key)
        revoked_at = time.monotonic()
        eventually(lambda: status_on_a_new_connection(url, key) == 401)
        assert time.monotonic() - revoked_at < 5
    finally:
        web.terminate()
        web.wait(timeout=30)


def test_submits_go_on_after_the_pooler_is_killed(game, pooler):
    pooler.kill()
    event = game.event("ben", 77)
    assert game.post(event).status_code == 503
    pooler.start()
    eventually(lambda: game.post(event).status_code == 202)
    eventually(lambda: ("ben", 77) in scores(game.top()), seconds=30)


def test_large_season_is_moderated_rebuilt_finalized_and_exported(running, pooler):
    game, count = running.add_game("cup"), MANY_ROWS + 500
    body_of(game.call("DELETE", "modes/solo", confirm="solo"), 200, 202, 204)
    start_season(game)
    game.fill([game.event(f"p{n}", n, eventId=f"e{n}") for n in range(count)])
    decide(game, "invalidate", eventId=f"e{count - 1}")
    expected = [f"p{n}" for n in range(count - 2, -1, -1)]
    assert "Rebuilt 1 board" in running.run("rebuild", "cup:solo", "--from-events")
    assert "No drift" in running.run("verify", "cup:solo")
    eventually(lambda: ids(game.top()) == expected[:10])

    end_season(game)
    assert ids(game.get(f"{SEASON}/results"))[:10] == expected[:10]
    running.run("export", "cup:solo:S7", "--output", "final.csv")
    rows = csv.DictReader(io.StringIO((running.directory / "final.csv").read_text("utf-8-sig")))
    assert [row["playerId"] for row in rows] == expected

    running.run("backup", "flowrank.dump")
    assert state_left_in(pooler) == []
    for name in running.processes:
        assert "Traceback" not in running.log(name)
