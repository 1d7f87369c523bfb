"""Erasures and players' visibility."""

import time
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import psycopg
from psycopg.rows import namedtuple_row

from boards import audit
from boards.models import ErasedId, Exclusion, Player, PlayerChange, Visibility
from boards.profiles.players import hash_player_id
from leaderboard_site.production.carrying import events, old_database
from leaderboard_site.production.carrying.old_database import ROWS_AT_ONCE, Carrying
from leaderboard_site.stores.postgres import Statements, as_json, driver_connection
from moderation.privacy import erasure
from scoring import tasks
from scoring.accepting.submission import hash_event_id
from scoring.models import Event, Receipt

sql = Statements(__file__)

DRAIN_PAUSE_SECONDS = 0.02


def carry_erasures(carrying: Carrying) -> list[int]:
    """Gives the row IDs of the players whose erasure must still be finished."""
    game = carrying.game
    erased_at = {bytes(row.id_hash): row.erased_at for row in carrying.rows("erasures")}
    if not erased_at:
        return []
    known = ErasedId.objects.filter(game=game, erased_at__gt=carrying.since)
    recorded = {(bytes(id_hash), at) for id_hash, at in known.values_list("id_hash", "erased_at")}
    named = {"game": game.id, "secret": carrying.secret, "hashes": list(erased_at)}
    blanked = []
    for (player_id,) in sql("ids_with_hashes", **named):
        id_hash = hash_player_id(carrying.secret, player_id)
        at = erased_at[id_hash]
        is_any_erased, later = _split_events(carrying, player_id, at)
        if is_any_erased or (id_hash, at) not in recorded:
            blanked += _erase(carrying, player_id, at, later)
    for id_hash, at in erased_at.items():
        if (id_hash, at) not in recorded:
            ErasedId.objects.get_or_create(game=game, id_hash=id_hash, erased_at=at)
            carrying.outcome.carried["erasures"] += 1
    _carry_bans_of_the_erased(carrying)
    return blanked


def _split_events(
    carrying: Carrying, player_id: str, erased_at: datetime
) -> tuple[bool, list[int]]:
    """Whether the erasure covers any of their events, and the row IDs of those that it does not.

    Someone who played again after their erasure is one player here, with the events of both lives.
    """
    own = Event.objects.filter(player__game=carrying.game, player__external_id=player_id)
    later = own.filter(achieved_at__gte=erased_at).values_list("id", "external_id")
    row_ids = {hash_event_id(carrying.secret, str(event_id)): row_id for row_id, event_id in later}
    # An undated event that was sent again has the date of its resending.
    redated = {row.hash for row in carrying.rows("erased_among_events", hashes=list(row_ids))}
    is_any_erased = bool(redated) or own.filter(achieved_at__lt=erased_at).exists()
    return is_any_erased, [row_id for id_hash, row_id in row_ids.items() if id_hash not in redated]


def _erase(carrying: Carrying, player_id: str, at: datetime, kept: list[int]) -> list[int]:
    """The `kept` events are then stored again, for a new player with no name or country."""
    rows = [row._replace(name=None, country=None) for row in _own_rows("events", events=kept)]
    hashes = [hash_event_id(carrying.secret, row.event_id) for row in rows]
    meanings = {row.hash: row.meaning_hash for row in _own_rows("receipts", hashes=hashes)}
    blanked = erasure.erase(audit.COMMAND_LINE, carrying.game.id, carrying.secret, player_id, at)
    if rows:
        Receipt.objects.filter(id_hash__in=hashes).delete()
        events.store(carrying, rows, meanings)
    return [] if blanked is None else [blanked]


def _own_rows(statement: str, **params: object) -> list[Any]:
    """One of the old database's statements, run on this one."""
    cursor = psycopg.Cursor(driver_connection(), row_factory=namedtuple_row)
    return cursor.execute(old_database.sql.text(statement), params).fetchall()


def _carry_bans_of_the_erased(carrying: Carrying) -> None:
    """Their decisions name nobody, and so cannot be taken again."""
    for ban in carrying.rows("bans_of_the_erased"):
        same = Exclusion.objects.filter(id_hash=ban.id_hash, starts_at=ban.starts_at)
        is_known = same.update(ends_at=ban.ends_at, is_active=ban.is_active)
        if not is_known and ban.starts_at > carrying.since:
            nobody = Player.objects.create(game=carrying.game, visibility=Visibility.PRIVATE)
            Exclusion.objects.create(player=nobody, **ban._asdict())
            carrying.outcome.carried["bans of erased players"] += 1


def carry_visibility(carrying: Carrying) -> None:
    for part in carrying.parts("hidden_players"):
        _set_visibility(carrying, part)
    hidden_here = Player.objects.filter(game=carrying.game, external_id__isnull=False).exclude(
        visibility=Visibility.PUBLIC
    )
    player_ids = hidden_here.values_list("external_id", flat=True).iterator(ROWS_AT_ONCE)
    while some := list(islice(player_ids, ROWS_AT_ONCE)):
        _set_visibility(carrying, carrying.rows("public_among_players", players=some))


def _set_visibility(carrying: Carrying, rows: list[Any]) -> None:
    named = {"game": carrying.game.id, "hold_began_at": carrying.hold.noticed_at}
    changed = sql("set_visibility", **named, players=as_json([tuple(row) for row in rows]))
    carrying.outcome.carried["changes of visibility"] += len(changed)


def show_changes(carrying: Carrying, erased: list[int]) -> None:
    """Bring the boards up to date before anyone may read them, even if no worker is running."""
    for player in erased:
        erasure.finish(player, datetime.now(UTC))
    owed = PlayerChange.objects.filter(game=carrying.game, due_at__lte=datetime.now(UTC))
    while owed.exists():
        tasks.drain()
        time.sleep(DRAIN_PAUSE_SECONDS)
