"""Removes index keys that PostgreSQL knows nothing of, as when it was restored from a backup.

A board and a layout are in PostgreSQL before any key of theirs is in Redis. So a key that is seen
first, and is then found to have no row, is nobody's.
"""

import re
from collections import defaultdict

import msgspec

from boards.ranking import index
from foundation.stores import redis
from foundation.stores.postgres import Statements, as_json
from scoring.indexing import health, places

sql = Statements(__file__)

KEYS_PER_ROUND = 1_000
_KEY = re.compile(
    rb"fr:\{([0-9a-f]{12}):([\w.-]+):([\w.-]+)(?::[\d.]+)?\}:(?:meta|(%b):(?:z|t|meta|undo|\d+))"
    % index.LAYOUT_NAME.pattern
)


class _Place(msgspec.Struct):
    cursor: int = 0
    # The runs of Redis and PostgreSQL in which this walk began, and the last that was finished.
    run: bytes = b""
    finished_run: bytes = b""


def is_owed() -> bool:
    """Each restore brings a new run, and each run is owed one walk without a pause."""
    return any(place.finished_run != place.run for place in _places().values())


def remove_some() -> None:
    """A round on each primary that can be reached."""
    for node, place in _places().items():
        scan = (b"SCAN", place.cursor, b"MATCH", b"fr:{*", b"COUNT", KEYS_PER_ROUND)
        ((cursor, keys),) = node.send([scan])
        redis.send([(b"UNLINK", key) for key in _strays_among(keys)])
        place.cursor = int(cursor)
        if not place.cursor:
            place.finished_run = place.run
        places.save(f"strays:{node.name}", place)


def _places() -> dict[redis.Node, _Place]:
    found, database_run = {}, health.database_run()
    for node, run in redis.index.runs().items():
        place = found[node] = places.load(f"strays:{node.name}", _Place) or _Place()
        if place.run != run + database_run:
            place.cursor, place.run = 0, run + database_run
    return found


def _strays_among(keys: list[bytes]) -> list[bytes]:
    by_layout: dict[tuple[str, ...], list[bytes]] = defaultdict(list)
    for key in keys:
        if parts := _KEY.fullmatch(key):
            by_layout[tuple(part.decode() for part in parts.groups(b""))].append(key)
    strays = []
    for has_board, *named in sql("unknown", layouts=as_json(list(by_layout))) if by_layout else ():
        uid, season, scope, layout = named
        meta_key = index.meta_key(index.key_prefix(uid, season, scope))
        # One that is live may be sound, and is left for the board's repair to judge.
        if not has_board or health.ask([(b"HGET", meta_key, b"layout")]) != [layout.encode()]:
            strays += by_layout[tuple(named)]
    return strays
