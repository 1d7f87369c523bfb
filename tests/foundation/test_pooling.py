"""With no pooler. tests/scale/test_pgbouncer.py has one."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from django.db import connection

from foundation.stores import pooling
from foundation.stores.postgres import driver_connection, in_one_round_trip
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("database")


def test_statements_are_prepared_where_no_pooler_is():
    connection.close()
    for _ in range(4):
        (rows,) = in_one_round_trip((b"SELECT statement FROM pg_prepared_statements", {}))
    assert rows == [("SELECT statement FROM pg_prepared_statements",)]


def test_no_statement_is_compiled_whatever_the_server_says(monkeypatch):
    connection.close()
    monkeypatch.setenv("PGOPTIONS", "-c jit=on")
    try:
        assert in_one_round_trip((b"SHOW jit", {})) == [[("off",)]]
    finally:
        connection.close()


@pytest.mark.parametrize("connect", [driver_connection, pooling.own_connection])
def test_statement_of_a_dead_process_gives_up_its_locks(connect):
    def is_free():
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_try_advisory_xact_lock(-1)")
            return cursor.fetchone()[0]

    def begin():
        line = connect()
        line.pgconn.send_query(b"SELECT pg_advisory_xact_lock(-1), pg_sleep(60)")
        return line

    with ThreadPoolExecutor(1) as other:
        line = other.submit(begin).result()
    eventually(lambda: not is_free())
    line.close()
    eventually(is_free)


def test_direct_url_to_another_database_is_never_used(settings, monkeypatch):
    async def prove():
        parameters = pooling.direct_parameters()
        async with await psycopg.AsyncConnection.connect(**parameters, autocommit=True) as listener:
            await pooling.prove_hearing(listener)

    asyncio.run(prove())
    settings.DIRECT_DATABASE = {"NAME": "postgres"}
    monkeypatch.setattr(pooling, "PROOF_SECONDS", 0.1)
    with pytest.raises(pooling.WrongRoute, match="do not arrive"):
        asyncio.run(prove())
    with pytest.raises(pooling.WrongRoute, match="different servers, databases or roles"):
        pooling.own_connection()
