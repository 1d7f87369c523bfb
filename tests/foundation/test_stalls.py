"""A process that stands still loses what it holds, and does no harm when it wakes."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

import psycopg
import pytest
from django.conf import settings
from django.db import OperationalError, connection, transaction

from boards import locks
from boards.models import Mode
from foundation.stores import leases, postgres, redis, stalls
from foundation.stores.pooling import own_connection
from foundation.stores.postgres import Threads, driver_connection
from tests.support.client import body_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("database")

JOB = (locks.Job.REBUILD, 2**40)

HOLDER = f"""
import os, signal, django
django.setup()
from boards import locks
from boards.models import Game
from foundation.stores import leases, postgres, redis
leases.LEASE_SECONDS, leases.HEARTBEAT_SECONDS = 0.5, 0.05
with locks.try_job(locks.Job.REBUILD, {JOB[1]}) as taken:
    print(taken, flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
    unlink = lambda: redis.send([(b"UNLINK", b"live")])
    for harm in (unlink, Game.objects.count, postgres.driver_connection):
        try:
            harm()
        except leases.LeaseLost:
            print("refused")
"""


def is_free(job=JOB):
    def try_it():
        with locks.try_job(*job) as taken:
            return taken

    with ThreadPoolExecutor(1) as other:
        return other.submit(try_it).result()


def test_paused_holder_loses_its_job_and_is_stopped_when_it_wakes():
    redis.client().set("live", "its successor's", ex=60)
    environment = os.environ | {
        "DJANGO_SETTINGS_MODULE": "leaderboard_site.settings",
        "DATABASE_URL": settings.DATABASE_URL,
        "REDIS_URL": settings.REDIS_URL,
    }
    command = [sys.executable, "-c", HOLDER]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as holder:
        try:
            assert holder.stdout.readline() == "True\n"
            eventually(is_free)
        finally:
            holder.send_signal(signal.SIGCONT)
        assert holder.stdout.read().split() == ["refused"] * 3
    assert redis.client().get("live")


def test_busy_holder_keeps_its_job_and_holds_back_no_vacuum():
    with (
        mock.patch.multiple(leases, LEASE_SECONDS=0.8, HEARTBEAT_SECONDS=0.02),
        locks.try_job(*JOB),
    ):
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_sleep(1)")
        assert not is_free()
    with locks.try_job(*JOB), connection.cursor() as cursor:
        cursor.execute(
            "SELECT backend_xmin FROM pg_stat_activity JOIN pg_locks USING (pid) "
            "WHERE locktype = 'advisory' AND (classid::bigint << 32) + objid::bigint = %s",
            [(JOB[0] << 56) + JOB[1]],
        )
        assert cursor.fetchall() == [(None,)]
    assert is_free()


def test_inner_job_is_given_back_alone():
    inner = (locks.Job.FINALIZE, 2**40)
    with locks.try_job(*JOB):
        with locks.try_job(*inner), locks.try_job(*JOB) as again, transaction.atomic():
            assert again and locks.keep_job_out(*inner)
            assert not is_free(inner)
        assert is_free(inner) and not is_free()


def test_process_that_stops_in_the_middle_of_a_pipeline_is_cut_off(game):
    game.mode()
    mode_id = Mode.objects.get(game__slug=game.id).id
    with own_connection() as stopped, own_connection() as idle, own_connection() as watch:
        idle.execute("SELECT 1")  # In a transaction, but in nobody's way.
        stopped.pgconn.enter_pipeline_mode()
        lock = b"SELECT pg_advisory_xact_lock_shared(%d)" % ((1 << 56) + mode_id)
        stopped.pgconn.send_query_params(lock, None)
        stopped.pgconn.send_flush_request()
        stopped.pgconn.flush()
        stopped.pgconn.get_result()
        with ThreadPoolExecutor(1) as other:
            change = other.submit(game.mode, public=True)
            stalls.cut_off_stalled(watch)
            assert not change.done()
            with mock.patch.object(stalls, "STALLED_AFTER_SECONDS", 0.5):
                eventually(lambda: stalls.cut_off_stalled(watch) or change.done())
        assert change.result()["public"]
        assert idle.execute("SELECT 1").rowcount
        stopped.close()


def test_copy_is_cut_off_once_it_stands_still_but_not_while_it_goes_on():
    def is_there():
        return watch.execute("SELECT FROM pg_stat_activity WHERE pid = %s", [pid]).rowcount

    with (
        closing(own_connection()) as copier,
        own_connection() as watch,
        mock.patch.object(stalls, "STALLED_AFTER_SECONDS", 0.5),
    ):
        pid, line = copier.info.backend_pid, copier.pgconn
        copier.execute("SELECT pg_advisory_xact_lock(%s)", [2**40])
        line.exec_(b"COPY (SELECT generate_series(1, 999999999), repeat('x', 99999)) TO STDOUT")
        began = time.monotonic()
        while time.monotonic() - began < 0.8:
            for _ in range(100):  # More than the sockets hold.
                assert line.get_copy_data(0)[0] > 0
            stalls.cut_off_stalled(watch)
        assert is_there()
        eventually(lambda: stalls.cut_off_stalled(watch) or not is_there())


def test_submit_that_waits_for_a_stopped_process_clears_it_away(game):
    game.mode()
    game.submit("ava", 1)
    with own_connection() as stopped, mock.patch.object(stalls, "STALLED_AFTER_SECONDS", 0.3):
        stopped.execute(
            "INSERT INTO boards_player (game_id, external_id) "
            "SELECT id, 'ben' FROM boards_game WHERE slug = %s",
            [game.id],
        )
        body_of(game.post(game.event("ben", 2)), 202)
        with pytest.raises(psycopg.OperationalError):
            stopped.commit()


def test_thread_is_freed_from_a_connection_that_never_answers():
    threads = Threads("test", 1)

    def ask(statement):
        with connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchone()

    async def both():
        await threads.run(ask, "SELECT 0")
        with (
            mock.patch.multiple(postgres, CALL_TIMEOUT_SECONDS=0.1, SLOW_AFTER_SECONDS=0.2),
            pytest.raises(OperationalError),
        ):
            await threads.run(ask, "SELECT pg_sleep(20)")
        return await threads.run(ask, "SELECT 1")

    assert asyncio.run(both()) == (1,)


@pytest.mark.skipif(sys.platform != "linux", reason="TCP_USER_TIMEOUT is Linux's")
def test_kernel_is_told_to_give_up_on_a_peer_that_has_vanished():
    with socket.socket(fileno=os.dup(driver_connection().fileno())) as line:
        assert line.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert line.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT) == 5_000
