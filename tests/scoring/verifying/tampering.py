"""Altering Redis and PostgreSQL by hand."""

from unittest import mock

from django.db import connection, transaction

from boards.models import Board, Drift, Standing
from boards.ranking.index import Layout
from boards.ranking.ordering import COLUMN_LENGTH, Ordering
from foundation.stores import redis
from scoring.indexing import pacing
from scoring.verifying import sampling
from tests.support import stores
from tests.support.waiting import eventually

KEY_LENGTH = 16


def boards(game):
    return Board.objects.filter(season__mode__game__slug=game.id)


def standings(game, player_id=None, scope=None):
    named = {"player__external_id": player_id, "board__scope": scope}
    rows = Standing.objects.filter(board__in=boards(game))
    return rows.filter(**{field: value for field, value in named.items() if value})


def set_score(rows, score):
    """For a board on which higher is better."""
    for row in rows:
        member = Ordering(["desc"]).score_bound(score) + row.member[COLUMN_LENGTH:]
        Standing.objects.filter(pk=row.pk).update(member=member)


def stored_score(rows):
    return Ordering(["desc"]).score(rows.get().member)


def every_standing(game):
    """Without `event_id`, which is stored only if a tie had to look it up, and so may differ."""
    fields = ["player_id", "season_id", "board_id", "moved", "member", "state"]
    rows = standings(game).order_by("board_id", "player_id").values(*fields)
    return [row | {"member": bytes(row["member"])} for row in rows]


def drift_of(game):
    """Each row's scope and kind, and whether it is repaired."""
    rows = Drift.objects.filter(board__in=boards(game))
    return sorted((row.board.scope, row.kind, row.repaired_at is not None) for row in rows)


def meta_key(game):
    return stores.key_prefix(game) + b"meta"


def layout_of(game):
    return Layout(stores.key_prefix(game), redis.client().hget(meta_key(game), "layout"))


def member_of(game, player_id):
    return bytes(standings(game, player_id, "global").get().member)


def swap_member(game, player_id, change):
    member, key = member_of(game, player_id), layout_of(game).members_key
    redis.client().pipeline().zrem(key, member).zadd(key, {change(member): 0}).execute()


def to_the_top(member):
    return b"\1" + member[1:]


def forge_entry(game, player_id):
    """A better score, with a bucket to match, so that no read can tell."""
    swap_member(game, player_id, to_the_top)
    key = to_the_top(member_of(game, player_id))[:KEY_LENGTH]
    redis.client().hset(layout_of(game).bucket_key(player_id.encode()), player_id, key)


def past_the_triggers(statement, *parameters):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("ALTER TABLE boards_finalentry DISABLE TRIGGER USER")
        cursor.execute(statement, parameters)
        cursor.execute("ALTER TABLE boards_finalentry ENABLE TRIGGER USER")


def sample_a_lap(game):
    """In small rounds, from where this game's rows begin: those before are other tests'."""
    pacing.save_position("players", standings(game).order_by("player_id")[0].player_id - 2)
    pacing.save_position("entries", (boards(game).order_by("id")[0].id, 0))
    with mock.patch.multiple(sampling, PLAYERS_PER_ROUND=13, BUCKETS_PER_ROUND=1):
        while sampling.sample():
            pass


def from_index(game, board="solo"):
    with stores.as_if_large():
        return eventually(lambda: game.top(board, limit=1000))
