"""What refuses a start, what only warns, and that each message's fix works."""

import importlib
import io
import resource
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from ipaddress import ip_network
from unittest import mock

import environ
import psycopg
import pytest
import redis
from django.conf import settings as live_settings
from django.core import checks
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

from foundation.http import page_gate
from foundation.stores.postgres import FairThreads, Threads
from foundation.stores.redis import Node
from operations.checks import SCHEMA, START
from operations.checks import postgres as postgres_checks
from operations.local import postgres
from operations.local.stores import private_stores
from operations.management.commands import migrate
from operations.monitoring.readings import BackgroundReading
from tests.operations.local.up_process import FLOWRANK, Up
from tests.operations.production.deployment import new_database
from tests.support.environment import user_environment
from tests.support.source import PACKAGES

pytestmark = pytest.mark.usefixtures("database")


@pytest.fixture(autouse=True)
def few_sockets(settings):
    settings.LIVE_MAX_CONNECTIONS = 10


def found(tag=START):
    return {each.id: each for each in checks.run_checks(None, [tag], True)}


def levels(tag=START):
    return {name: "error" if each.is_serious() else "warning" for name, each in found(tag).items()}


def run_sql(statement):
    with psycopg.connect(live_settings.DATABASE_URL, autocommit=True) as server:
        server.execute(statement)


@contextmanager
def connected_as(**changes):
    connection.close()
    try:
        with mock.patch.dict(connection.settings_dict, changes):
            yield
    finally:
        connection.close()


@pytest.fixture(scope="module")
def other():
    """A role, and an empty database, of the same name."""
    run_sql("CREATE ROLE other LOGIN PASSWORD 'other'")
    new_database(live_settings.DATABASE_URL, "other", "OWNER other")
    return lambda: connected_as(NAME="other", USER="other", PASSWORD="other")


@pytest.fixture
def deaf_port():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield deaf.getsockname()[1]


def test_sound_stores_raise_nothing():
    assert found() | found(SCHEMA) == {}


@pytest.mark.parametrize(
    ("where", "name", "value"),
    [
        ("ROLE other", "synchronous_commit", "off"),
        ("DATABASE other", "synchronous_commit", "off"),
        ("ROLE other IN DATABASE other", "synchronous_commit", "off"),
        ("DATABASE other", "default_transaction_isolation", "repeatable read"),
    ],
)
def test_unsafe_setting_is_an_error_whose_fix_works(other, where, name, value):
    """The test run's server has synchronous_commit on its command line, which these override."""
    run_sql(f"ALTER {where} SET {name} = '{value}'")
    try:
        with other():
            assert levels() == {f"postgres.{name}": "error"}
            fix = found()[f"postgres.{name}"].hint.removeprefix("Run: ")
        run_sql(fix)
        with other():
            assert found() == {}
    finally:
        run_sql(f"ALTER {where} RESET ALL")


def test_unsafe_option_in_the_url_is_named():
    with connected_as(OPTIONS={"options": "-c synchronous_commit=off"}):
        assert "DATABASE_URL" in found()["postgres.synchronous_commit"].hint


@pytest.mark.parametrize("name", ["statement_timeout", "transaction_timeout"])
def test_timeout_that_would_cut_long_jobs_short_warns_and_its_fix_works(other, name):
    if name == "transaction_timeout" and connection.pg_version < 170_000:
        pytest.skip("It came with PostgreSQL 17.")
    run_sql(f"ALTER DATABASE other SET {name} = '2min'")
    try:
        with other():
            (warning,) = found().values()
        assert not warning.is_serious() and f"{name} is 120 s" in warning.msg
        run_sql(warning.hint.removeprefix("Run: "))
        with other():
            assert found() == {}
    finally:
        run_sql("ALTER DATABASE other RESET ALL; ALTER ROLE other IN DATABASE other RESET ALL")


def test_redis_user_with_no_channels_warns(settings):
    with redis.Redis.from_url(settings.REDIS_URL) as server:
        server.execute_command("ACL SETUSER limited on >limited ~fr:* +@all -@dangerous +info")
        address = settings.REDIS_URL.partition("@")[2]
        settings.REDIS_URL = settings.INDEX_REDIS_URL = f"redis://limited:limited@{address}"
        assert levels() == {"redis.channels": "warning"}
        server.execute_command("ACL SETUSER limited &fr:*")
        assert found() == {}


def test_few_connections_and_a_read_only_database_warn(other):
    run_sql("ALTER ROLE other CONNECTION LIMIT 5")
    run_sql("ALTER ROLE other SET default_transaction_read_only = on")
    try:
        with other():
            assert levels() == {"postgres.connections": "warning", "postgres.read_only": "warning"}
    finally:
        run_sql("ALTER ROLE other CONNECTION LIMIT -1; ALTER ROLE other RESET ALL")


def test_connection_budget_covers_the_threads_of_a_web_process():
    importlib.import_module("leaderboard_site.asgi")
    packages = tuple(f"{package}." for package in PACKAGES)
    held = {
        id(each): each
        for name, module in list(sys.modules.items())
        if name.startswith(packages) and name != "scoring.webhooks.sender"
        for each in vars(module).values()
        if type(each) in (Threads, FairThreads, BackgroundReading)
    }
    threads = sum(
        1 if type(each) is BackgroundReading else each._executor._max_workers
        for each in held.values()
    )
    listener_pulse_and_sampler = 3
    needed = threads + page_gate.MAX_RUNNING + listener_pulse_and_sampler
    assert threads and needed <= postgres_checks.CONNECTIONS_PER_WEB_PROCESS


def test_other_encoding_is_an_error():
    new_database(
        live_settings.DATABASE_URL, "latin", "ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0"
    )
    with connected_as(NAME="latin"):
        assert levels() == {"postgres.encoding": "error"}


def test_servers_older_than_needed_are_errors():
    old_redis = {"redis_version": "6.2.14", "run_id": "old", "maxmemory_policy": "noeviction"}
    with (
        mock.patch.object(postgres_checks, "OLDEST_POSTGRES", 99),
        mock.patch.object(Node, "info", return_value=old_redis),
    ):
        assert levels() == {"postgres.version": "error", "redis.version": "error"}


@pytest.mark.parametrize("seconds", [-60, 60])
def test_clock_skew_warns(seconds):
    with mock.patch.object(postgres_checks, "time", mock.Mock(time=lambda: time.time() + seconds)):
        assert levels() == {"postgres.clock": "warning"}


def test_running_short_of_row_ids_warns_until_the_columns_are_widened(game, workers):
    game.mode()
    game.submit("ava", 1)
    few = mock.patch.object(postgres_checks, "MANY_ROW_IDS", 1)
    with few, workers.paused(), transaction.atomic(), connection.cursor() as cursor:
        found = list(postgres_checks._short_references())
        assert {each.id for each in found} == {"postgres.season_ids", "postgres.board_ids"}
        for each in found:
            cursor.execute(each.hint.partition("run: ")[2])
        assert not list(postgres_checks._short_references())
        transaction.set_rollback(True)


def test_unapplied_migrations_are_an_error(other):
    with other(), pytest.raises(CommandError, match="Run `flowrank migrate`"):
        call_command("check", "--deploy", "--tag", SCHEMA)


def test_stores_that_are_down_only_warn(settings, deaf_port):
    settings.REDIS_URL = f"redis://:hunter2@127.0.0.1:{deaf_port}/0"
    with connected_as(PORT=deaf_port, PASSWORD="hunter2"):
        assert levels() == {"postgres.unreachable": "warning", "redis.unreachable": "warning"}
        assert found(SCHEMA) == {}
        assert "hunter2" not in str(found())


def test_missing_urls_are_errors(settings):
    settings.DATABASE_URL = settings.REDIS_URL = ""
    assert levels() == {"postgres.url": "error", "redis.url": "error"}


@pytest.mark.parametrize("key", ["", "change-me", "ab" * 40, "django-insecure-" + "0123456789" * 5])
def test_weak_secret_key_is_an_error(settings, key):
    settings.SECRET_KEY = key
    assert levels() == {"flowrank.secret_key": "error"}


@pytest.mark.parametrize("proxies", [[], [ip_network("0.0.0.0/0")]])
def test_trusting_no_proxy_or_every_address_warns(settings, proxies):
    settings.SECURE_SSL_REDIRECT, settings.TRUSTED_PROXIES = True, proxies
    assert levels() == {"flowrank.proxies": "warning"}


def test_too_few_open_files_warn():
    with mock.patch.object(resource, "getrlimit", return_value=(256, 256)):
        assert levels() == {"flowrank.open_files": "warning"}


def test_migration_gives_way_when_its_table_is_in_use():
    def alter(*_, **__):
        with connection.cursor() as cursor:
            cursor.execute("ALTER TABLE auth_group ADD COLUMN never int")

    applied = MigrationRecorder(connection).applied_migrations().keys()
    with (
        psycopg.connect(live_settings.DATABASE_URL) as reader,
        mock.patch.object(migrate, "LOCK_PATIENCE", "50ms"),
        mock.patch.object(MigrationExecutor, "migrate", alter),
    ):
        reader.execute("SELECT FROM auth_group")
        with pytest.raises(CommandError, match="Run this again"):
            call_command("migrate", stdout=io.StringIO())
    assert MigrationRecorder(connection).applied_migrations().keys() == applied


@pytest.mark.long
def test_unsafe_server_stops_serve_and_up_but_a_careless_redis_only_warns(
    settings, tmp_path, deaf_port
):
    unsafe = dict.fromkeys(("fsync", "full_page_writes"), "off")
    with mock.patch.dict(postgres.SETTINGS, unsafe), private_stores(tmp_path / "bad") as stores:
        with redis.Redis.from_url(stores.redis_url) as server:
            server.config_set("maxmemory-policy", "allkeys-lru")
            server.replicaof("127.0.0.1", deaf_port)
            server.execute_command("ACL", "SETUSER", "default", "-config")
        settings.REDIS_URL = stores.redis_url
        assert levels() == {"redis.eviction": "warning", "redis.replica": "warning"}

        with connected_as(**environ.Env.db_url_config(stores.database_url)):
            assert "DATABASE_STORAGE_IS_DURABLE=true" in found()["postgres.fsync"].hint
            settings.DATABASE_STORAGE_IS_DURABLE = True
            assert "error" not in levels().values()
        with connected_as(OPTIONS={"options": "-c synchronous_commit=off"}):
            assert levels()["postgres.synchronous_commit"] == "error"

        urls = {"DATABASE_URL": stores.database_url, "REDIS_URL": stores.redis_url}
        up = Up(tmp_path / "data", "--no-demo", **urls)
        try:
            serve = subprocess.run(
                [FLOWRANK, "serve", "worker"],
                env=user_environment(**urls),
                capture_output=True,
                text=True,
                timeout=120,
            )
            outputs = serve.stderr, up.failure()
        finally:
            up.stop()
    assert serve.returncode == 1
    assert "SECRET_KEY is not set" in serve.stderr
    assert "Run `flowrank migrate`" in serve.stderr
    for output in outputs:
        assert "fsync is off" in output
        assert "full_page_writes is off" in output
        assert "Traceback" not in output
