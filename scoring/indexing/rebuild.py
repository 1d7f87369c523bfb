"""Builds a board's index anew beside the live one, while writes go on, and switches at once."""

from collections.abc import Iterator

import psycopg
from django.db import connection, transaction

from boards import locks
from boards.models import Board
from boards.ranking import index
from boards.ranking.index import SENTINEL, Layout
from leaderboard_site.stores import redis
from leaderboard_site.stores.postgres import Statements, driver_connection
from leaderboard_site.stores.redis import Argument, Command, Script
from scoring.indexing import health, outbox
from scoring.indexing.advance import IndexWriter
from scoring.indexing.outbox import Head

sql = Statements(__file__)
_SWITCH = Script(__file__, "switch")


def rebuild(head: Head) -> bool:
    """Says whether the new index went live. The caller holds the board's rebuild lock."""
    layout = Layout.new(head.key_prefix, head.player_count)
    sql("note_layout", board=head.id, layout=layout.name.decode())
    version = _fill(head, layout)
    switched = version is not None and _switch(head, layout, version)
    remove_unused_layouts(head)
    return switched


def _fill(head: Head, layout: Layout) -> int | None:
    """Copy one snapshot of the standings, and give its version."""
    with transaction.atomic():
        sql("one_snapshot")
        if not (found := outbox.heads([head.id])):
            return None
        (head,) = found
        for buckets in redis.in_parts(layout.bucket_keys()):
            redis.send([(b"HSET", bucket, SENTINEL, b"") for bucket in buckets])
        for members in redis.in_parts(_members(head.id)):
            redis.send(_additions(layout, head.key_length, members))
    state = (b"layout", layout.name, b"version", head.version, b"count", head.player_count)
    redis.send([(b"HSET", layout.building_meta_key, *state)])
    return head.version


def _additions(layout: Layout, key_length: int, members: list[bytes]) -> list[Command]:
    commands: list[Command] = []
    scored: list[Argument] = []
    for member in members:
        player_id = member[key_length : member.index(0, key_length)]
        commands.append((b"HSET", layout.bucket_key(player_id), player_id, member[:key_length]))
        scored += (b"0", member)
    return [*commands, (b"ZADD", layout.members_key, *scored)]


def _members(board_id: int) -> Iterator[bytes]:
    """Worst first: Redis finds the place of a new first member without a search."""
    cursor = psycopg.Cursor(driver_connection())
    with connection.wrap_database_errors, cursor.copy(sql.text("members"), [board_id]) as copy:
        copy.set_types(["bytea"])
        for (member,) in copy.rows():
            yield member


def _switch(head: Head, layout: Layout, version: int) -> bool:
    writer = IndexWriter(head, layout)
    run_id = health.present_run()
    reached = writer.catch_up(version)
    if reached is None or not health.has_every_bucket(layout):
        return False
    with transaction.atomic():
        # The last few records are applied with the writer held off, so that there is a last.
        locks.become_writer(head.mode_id)
        if not (found := outbox.heads([head.id])) or writer.catch_up(reached) is None:
            return False
        (head,) = found
        if not head.is_indexed:
            return False
        seen = health.states([head])[0].highest_seen
        served = head.version
        if seen > head.version:  # PostgreSQL was restored. Readers must still see versions rise.
            served = outbox.next_version(head._replace(version=seen))
            Board.objects.filter(id=head.id).update(version=served)
        keys = [index.meta_key(head.key_prefix), layout.building_meta_key, layout.members_key]
        if not _SWITCH(keys, [head.version, served, run_id]):
            return False
        outbox.mark_projected({head.id: served})
    return True


def remove_unused_layouts(head: Head) -> None:
    """The old index, and what any rebuild that died left behind."""
    live = redis.send([(b"HGET", index.meta_key(head.key_prefix), b"layout")])[0]
    for (name,) in sql("layouts", board=head.id):
        if name.encode() != live:
            health.remove(Layout(head.key_prefix, name.encode()))
            sql("forget_layout", board=head.id, layout=name)
