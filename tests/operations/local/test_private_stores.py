"""PostgreSQL and Redis on their own, after things have changed between two runs."""

import os
import shutil
import socket
import subprocess
from unittest import mock
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest
import redis

from operations.local import postgres
from operations.local.errors import StartError
from operations.local.stores import private_stores
from tests.operations.local.up_process import alive
from tests.support.waiting import eventually


@pytest.fixture
def earlier(data):
    """The addresses of a run that stored one row."""
    with private_stores(data) as stores, psycopg.connect(stores.database_url) as database:
        database.execute("CREATE TABLE kept AS SELECT 'été' AS word")
    return stores


def kept(stores):
    with psycopg.connect(stores.database_url) as database:
        return database.execute("SELECT word FROM kept").fetchone()[0]


def test_only_the_server_whose_port_was_taken_moves(data, earlier):
    taken = ("127.0.0.1", urlsplit(earlier.database_url).port)
    with socket.create_server(taken), private_stores(data) as stores:
        assert stores.database_url != earlier.database_url
        assert stores.redis_url == earlier.redis_url
        assert kept(stores) == "été"


@pytest.mark.parametrize("is_damaged", [False, True])
def test_redis_starts_from_its_snapshot_unless_that_is_damaged(data, is_damaged):
    with private_stores(data) as stores, redis.Redis.from_url(stores.redis_url) as server:
        server.set("kept", "a value")
    dump, unfinished = data / "run" / "dump.rdb", data / "run" / "temp-1.rdb"
    unfinished.touch()
    if is_damaged:
        dump.write_bytes(dump.read_bytes().replace(b"a value", b"a vague"))
    with private_stores(data) as stores, redis.Redis.from_url(stores.redis_url) as server:
        assert server.get("kept") == (None if is_damaged else b"a value")
    assert not unfinished.exists()


def test_postgres_reads_its_buffers_back_after_a_start(data, earlier):
    with private_stores(data) as stores, psycopg.connect(stores.database_url) as database:
        if not database.execute("SHOW shared_preload_libraries").fetchone()[0]:
            available = "SELECT FROM pg_available_extensions WHERE name = 'pg_prewarm'"
            assert not database.execute(available).rowcount
            pytest.skip("This PostgreSQL has no pg_prewarm.")
        database.execute("CREATE EXTENSION pg_buffercache")
        buffered = "SELECT FROM pg_buffercache WHERE relfilenode = pg_relation_filenode('kept')"
        eventually(lambda: database.execute(buffered).rowcount)


def test_postgres_starts_without_a_library_that_is_not_installed(data, earlier):
    missing = mock.patch.object(postgres, "PREWARM", "--shared_preload_libraries=missing")
    with missing, private_stores(data) as stores:
        assert kept(stores) == "été"


def test_postgres_starts_though_another_process_has_its_old_pid(data, earlier):
    """As after a power cut. PostgreSQL only minds a process of the account that it runs as."""
    owner = (data / "postgres").stat().st_uid
    account = {"user": owner} if os.geteuid() == 0 else {}
    with subprocess.Popen(["/bin/sleep", "600"], cwd="/", **account) as bystander:
        try:
            lock = data / "postgres" / "postmaster.pid"
            lock.write_text(f"{bystander.pid}\n")
            os.chown(lock, owner, -1)
            (data / "run" / "postgres.pid").write_text(f"{bystander.pid}\n")
            with private_stores(data) as stores:
                assert kept(stores) == "été"
            assert bystander.poll() is None
        finally:
            bystander.kill()


def test_database_of_a_version_that_is_not_installed_is_explained(data, earlier):
    (data / "postgres" / "PG_VERSION").write_text("99\n")
    with pytest.raises(StartError, match="made by PostgreSQL 99"), private_stores(data):
        pass


def test_wrong_password_is_explained_without_waiting(data, earlier):
    (data / "state" / "postgres-password").write_text("another\n")
    with pytest.raises(StartError, match="refused the password"), private_stores(data):
        pass


def _is_copied(source, target):
    shutil.rmtree(target, ignore_errors=True)
    return subprocess.run(["cp", "-a", source, target]).returncode == 0


def test_copy_of_a_live_install_leaves_the_original_running(data, earlier, tmp_path):
    with private_stores(data) as original:
        # PostgreSQL renames temporary files of its own accord, which can make one attempt fail.
        eventually(lambda: _is_copied(data, tmp_path / "copy"))
        with private_stores(tmp_path / "copy") as copy:
            assert copy.database_url != original.database_url
        assert kept(original) == "été"


def test_servers_stop_though_their_directory_was_deleted(data):
    with private_stores(data):
        servers = [psutil.Process(int(file.read_text())) for file in data.glob("run/*.pid")]
        assert len(alive(servers)) == 2
        shutil.rmtree(data)
    assert alive(servers) == []
