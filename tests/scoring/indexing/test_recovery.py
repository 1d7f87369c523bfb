"""Whatever happens to the index, a read is right or refused, and the index comes back by itself."""

import json
import socket
import threading
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
from django.db import connection, transaction
from redis import RedisError

from boards import locks
from boards.models import Board, DatabaseRun, Mode, OutboxRecord
from boards.ranking import freshness
from boards.ranking.index import Layout
from boards.ranking.time_to_return import UNSTARTED_SECONDS
from boards.reads.sources import redis_index, standings, standings_fallback
from foundation.stores import redis
from foundation.stores.pooling import own_connection
from scoring import tasks
from scoring.indexing import outbox, project, rebuild
from scoring.indexing.advance import IndexWriter
from scoring.sweep import sweep
from tests.support import redis_sets, stores
from tests.support.client import body_of, ids, problem_of, scores
from tests.support.moderating import decide
from tests.support.waiting import eventually

PLAYERS = [f"p{number:03}" for number in range(120)]


@pytest.fixture
def tied(game):
    game.mode()
    game.fill([game.event(player, 7, "2026-10-31T10:00:00Z") for player in PLAYERS])
    from_index(game)
    return game


def from_index(game):
    """The whole board, once the index alone can give it."""
    with stores.as_if_large():
        return eventually(lambda: game.top(limit=1000))


def stored_board_of(game):
    return outbox.load_boards([Board.objects.get(season__mode__game__slug=game.id).id])[0]


def layout_of(game):
    prefix = stores.key_prefix(game)
    return Layout(prefix, redis.client().hget(prefix + b"meta", "layout"))


DAMAGE = {
    "flushed": lambda game: redis.client().flushall(),
    "scripts flushed": lambda game: redis.client().script_flush(),
    "meta evicted": lambda game: redis.client().delete(stores.key_prefix(game) + b"meta"),
    "members evicted": lambda game: redis.client().delete(layout_of(game).members_key),
    "bucket evicted": lambda game: redis.client().delete(layout_of(game).bucket_key(b"p050")),
    "member removed": lambda game: redis.client().zpopmin(layout_of(game).members_key),
    "write cut short": lambda game: redis.client().hset(
        stores.key_prefix(game) + b"meta", "dirty", "1"
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_index_is_never_an_answer_and_is_rebuilt(tied, workers, damage):
    before = tied.top(limit=1000)
    with workers.paused():
        DAMAGE[damage](tied)
        assert tied.top(limit=1000)["entries"] == before["entries"]
        assert tied.rank("p050")["entry"]["rank"] == 51
        assert ids(tied.around("p050", radius=1)) == ["p049", "p050", "p051"]
    with stores.as_if_large():
        assert eventually(lambda: tied.rank("p050"))["entry"]["rank"] == 51
    after = from_index(tied)
    assert after["entries"] == before["entries"]
    assert after["rankingVersion"] >= before["rankingVersion"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_score_for_a_damaged_index_is_counted_once(tied, workers, damage):
    with workers.paused(tasks.patrol):
        DAMAGE[damage](tied)
        tied.submit("p050", 8)
        assert ids(from_index(tied)) == ["p050", *PLAYERS[:50], *PLAYERS[51:]]


@pytest.mark.parametrize("damage", ["flushed", "members evicted", "bucket evicted"])
def test_lost_index_is_rebuilt_though_nobody_reads_or_writes(tied, damage):
    old = layout_of(tied)
    DAMAGE[damage](tied)
    meta = stores.key_prefix(tied) + b"meta"
    eventually(lambda: redis.client().hget(meta, "layout") not in (None, old.name))
    new = layout_of(tied)
    expected = sorted([meta, new.members_key, *new.bucket_keys()])
    eventually(lambda: stores.index_keys(tied) == expected)


def test_large_board_without_an_index_is_refused_not_empty(tied, workers):
    with workers.paused(), stores.as_if_large():
        redis.client().delete(*stores.index_keys(tied))
        refused = tied.read("solo", "top")
    assert problem_of(refused) == (503, "board_rebuilding")
    assert refused.headers["retry-after"] == str(UNSTARTED_SECONDS)


def test_index_from_an_earlier_run_of_redis_is_checked_before_use(tied, workers):
    old = stores.dump_index(tied)
    tied.submit("newcomer", 100)
    with workers.paused():
        stores.restore_index(tied, old)
        redis.client().hset(stores.key_prefix(tied) + b"meta", "run", "an earlier run")
        assert ids(tied.top(limit=1)) == ["newcomer"]
    assert ids(from_index(tied))[0] == "newcomer"


def test_old_index_of_a_redis_that_was_demoted_and_promoted_is_not_served(tied, workers):
    old = stores.dump_index(tied)
    tied.submit("newcomer", 100)
    with workers.paused(), socket.create_server(("127.0.0.1", 0)) as primary:
        try:
            redis.client().replicaof(*primary.getsockname())
        finally:
            redis.client().replicaof("NO", "ONE")
        stores.restore_index(tied, old)  # As if a lagging replica had refilled it.
        stores.forget_indexes()
        eventually(lambda: ids(tied.top(limit=1)) == ["newcomer"])
    assert ids(from_index(tied))[0] == "newcomer"


def test_indexes_left_on_another_redis_are_checked_after_a_move_back(tied, workers, tmp_path):
    (start,) = DatabaseRun.objects.values_list("start", flat=True)
    with redis_sets.Server(tmp_path) as other, workers.paused(tasks.patrol, tasks.remove_strays):
        with mock.patch.object(redis.index, "url", other.url):
            tied.submit("newcomer", 100)
            assert ids(from_index(tied))[0] == "newcomer"
        stores.forget_indexes()
        try:
            assert ids(from_index(tied))[0] == "newcomer"
        finally:
            with workers.paused():  # Other tests count on the first run.
                DatabaseRun.objects.update(start=start)
                sweep(datetime.now(UTC))


def test_index_that_is_behind_catches_up_from_the_outbox(tied, workers):
    layout, old = layout_of(tied), stores.dump_index(tied)
    tied.submit("second", 99)
    with workers.paused():
        stores.restore_index(tied, old)
    tied.submit("first", 100)
    assert ids(from_index(tied))[:2] == ["first", "second"]
    assert layout_of(tied).name == layout.name


def test_old_record_does_not_overwrite_a_newer_version(tied):
    start = stored_board_of(tied)
    tied.submit("p000", 50)
    (old_record,) = outbox.records_after(start.id, start.version)
    tied.submit("p000", 60)
    newest = from_index(tied)
    project.project([(start._replace(version=old_record.version), [old_record])])
    again = from_index(tied)
    assert (again["rankingVersion"], scores(again)[0]) == (newest["rankingVersion"], ("p000", 60))


def test_version_does_not_fall_between_postgresql_and_a_lagging_index(tied, workers):
    old = stores.dump_index(tied)
    tied.submit("newcomer", 100)
    meta = stores.key_prefix(tied) + b"meta"
    with workers.paused():
        stores.restore_index(tied, old)
        redis.client().hset(meta, "dirty", "1")
        newest = tied.top()["rankingVersion"]
        redis.client().hdel(meta, "dirty")
        stores.forget_indexes()  # As in another web process.
        assert tied.top()["rankingVersion"] == newest


def test_index_ahead_of_a_restored_database_is_rebuilt_at_a_higher_version(tied, workers):
    with workers.paused():
        ahead = stored_board_of(tied).clock
        redis.client().hset(stores.key_prefix(tied) + b"meta", "version", ahead)
        lost = layout_of(tied)
    eventually(lambda: layout_of(tied).name != lost.name)
    assert from_index(tied)["rankingVersion"] > ahead


def test_batch_committed_by_a_worker_that_died_is_still_shown(tied):
    with mock.patch.object(project, "project", return_value=[]):
        tied.submit("newcomer", 100)
    assert ids(from_index(tied))[0] == "newcomer"


def test_memory_that_runs_out_in_a_batch_leaves_a_whole_version_that_claims_no_more(tied):
    apply, reached = IndexWriter._apply, []

    def apply_then_run_out(writer, record):
        version = apply(writer, record)
        redis.client().config_set("maxmemory", 1)
        reached.append(record)
        return version

    try:
        with mock.patch.object(IndexWriter, "_apply", apply_then_run_out):
            tied.batch([tied.event(f"new{number}", 1) for number in range(300)])
            acknowledged = datetime.now(UTC)
            eventually(lambda: reached)
            partial = tied.top(limit=1000)
    finally:
        redis.client().config_set("maxmemory", 0)
    assert partial["rankingVersion"] == reached[0].version
    assert partial["playerCount"] == len(partial["entries"]) == len(PLAYERS) + 250
    assert datetime.fromisoformat(partial["asOf"]) < acknowledged
    eventually(lambda: from_index(tied)["playerCount"] == len(PLAYERS) + 300)


def test_scores_sent_during_a_rebuild_are_in_the_new_index(tied, workers):
    fill = rebuild._fill

    def fill_then_score(*arguments):
        version = fill(*arguments)
        sender = threading.Thread(target=tied.submit, args=("meanwhile", 100))
        sender.start()
        sender.join()
        return version

    old = layout_of(tied)
    board = stored_board_of(tied)
    with (
        workers.paused(tasks.repair, tasks.patrol),
        locks.try_job(locks.Job.REBUILD, board.id) as locked,
        mock.patch.object(rebuild, "_fill", fill_then_score),
    ):
        assert locked and rebuild.rebuild(board)
    assert layout_of(tied).name != old.name
    assert ids(from_index(tied)) == ["meanwhile", *PLAYERS]


def test_growing_board_keeps_its_buckets_compact(game):
    game.mode()
    game.submit("first", 0)
    game.fill([game.event(f"p{number}", number) for number in range(3000)])

    def encodings():
        return {redis.client().object("encoding", key) for key in layout_of(game).bucket_keys()}

    eventually(lambda: encodings() == {b"listpack"})
    assert from_index(game)["playerCount"] == 3001


def test_connections_that_were_cut_are_made_again(tied):
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
    redis.client().client_kill_filter(_type="normal", skipme=True)
    assert body_of(tied.post(tied.event("newcomer", 100)), 202)["duplicate"] is False
    eventually(lambda: ids(tied.top(limit=1)) == ["newcomer"])
    assert tied.get("modes/solo")["policy"] == "highest"


def test_scores_are_accepted_and_small_boards_read_while_redis_hangs(tied):
    redis.client().client_pause(2500)
    assert body_of(tied.post(tied.event("newcomer", 100)), 202)["status"] == "accepted"
    assert tied.rank("p050")["entry"]["score"] == 7
    assert eventually(lambda: ids(from_index(tied))[0] == "newcomer")


def test_mode_has_one_writer_and_a_stalled_one_holds_up_no_other_mode(game):
    game.mode()
    game.mode("other")
    waiting = game.event("ava", 1)
    with transaction.atomic(), connection.cursor() as cursor:
        locks.become_writer(Mode.objects.get(game__slug=game.id, slug="solo").id)
        # A stalled writer is cut off after 5 s, and a busy machine may take longer over the rest.
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        body_of(game.post(waiting), 202)
        game.submit("ben", 1, modeId="other")
        eventually(lambda: stores.someone_waits_for("advisory"))
        assert game.get(f"events/{waiting['eventId']}")["status"] == "accepted"
    assert game.show(waiting)["status"] == "applied"


def test_older_version_in_a_restored_database_is_not_served(tied, workers):
    tied.submit("newcomer", 100)
    seen = from_index(tied)["rankingVersion"]
    with workers.paused():
        Board.objects.filter(id=stored_board_of(tied).id).update(version=seen - 1000)
        OutboxRecord.objects.filter(board_id=stored_board_of(tied).id).delete()
        redis.client().hset(stores.key_prefix(tied) + b"meta", "run", "an earlier run")
        stores.forget_indexes()
        assert problem_of(tied.read("solo", "top")) == (503, "board_rebuilding")
    assert eventually(tied.top)["rankingVersion"] > seen


def test_version_served_without_redis_is_the_minimum_for_other_processes(tied, workers):
    old = stores.dump_index(tied)
    tied.submit("newcomer", 100)
    with workers.paused(), own_connection() as listener:
        listener.autocommit = True
        listener.execute(f"LISTEN {standings_fallback.MIN_VERSIONS_CHANNEL}")
        stores.restore_index(tied, old)
        stores.forget_indexes()
        with mock.patch.object(redis.index, "call_with_run", side_effect=RedisError):
            newest = tied.top()["rankingVersion"]
        (told,) = listener.notifies(timeout=15, stop_after=1)
        stores.forget_indexes()  # As in another web process, which now hears of it.
        listener.execute("SELECT pg_notify(%s, %s)", [told.channel, told.payload])
        eventually(lambda: redis_index.reader_of.cache_info().currsize)
        assert tied.top()["rankingVersion"] == newest


def test_process_that_starts_in_an_outage_serves_nothing_older_than_the_others(tied, workers):
    old = stores.dump_index(tied)
    tied.submit("newcomer", 100)
    newest = tied.top()["rankingVersion"]
    with workers.paused(), mock.patch.object(freshness, "STALE_AFTER", timedelta(0)):
        stores.restore_index(tied, old)
        stores.forget_indexes()
        assert tied.top()["rankingVersion"] == newest


def test_busy_board_without_an_index_is_loaded_once_and_then_followed(tied, workers):
    statements = standings.sql
    with (
        workers.paused(tasks.patrol, tasks.repair),
        mock.patch.object(project, "project", return_value=[]),
        mock.patch.object(statements, "by_index", wraps=statements.by_index) as asked,
    ):
        redis.client().delete(*stores.index_keys(tied))
        tied.top()
        tied.submit("p100", 9)
        tied.submit("newcomer", 8)
        decide(tied, "ban", playerId="p000")
        followed = tied.top(limit=1000)
        assert tied.rank("p001")["entry"]["rank"] == 3
    board_id = Board.objects.get(season__mode__game__slug=tied.id, scope="global").id
    loads = [call.kwargs["boards"] for call in asked.call_args_list if call.args[0] == "members"]
    assert sum(board_id in json.loads(each) for each in loads) == 1
    assert ids(followed) == ["p100", "newcomer", *PLAYERS[1:100], *PLAYERS[101:]]
    assert from_index(tied)["entries"] == followed["entries"]


def test_board_is_refused_when_the_time_for_loading_is_spent(tied, workers):
    with workers.paused(), mock.patch.object(standings, "LOADING_SECONDS", 0):
        redis.client().delete(*stores.index_keys(tied))
        assert problem_of(tied.read("solo", "top")) == (503, "overloaded")
