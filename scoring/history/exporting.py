"""Writes a partition's events to a file of JSON Lines, each as the API shows it."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC
from pathlib import Path

import msgspec

from foundation.http.problems import Problem
from foundation.stores.postgres import Statements
from scoring.event_log import events
from scoring.models import Partition

sql = Statements(__file__)

EVENTS_PER_QUERY = 5_000

_encoder = msgspec.json.Encoder(decimal_format="number")


def path_of(partition: Partition, directory: Path) -> Path:
    """The name is the same on every try. The time in it keeps different installs' files apart."""
    last = partition.last_received_at.astimezone(UTC)
    return directory / f"events-{partition.number:06}-until-{last:%Y%m%dT%H%M%S.%f}Z.jsonl"


def export(partition: Partition, path: Path, note_done: Callable[[int], None]) -> Counter[int]:
    """Returns each game's count of events. The file appears only once it is whole and on disk."""
    draft = path.with_suffix(".part")
    by_game: Counter[int] = Counter()
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            for game_id, game, row_ids in _batches(partition):
                file.write(_encoder.encode_lines(events.describe(game, row_ids)))
                by_game[game_id] += len(row_ids)
                note_done(by_game.total())
            file.flush()
            os.fsync(file.fileno())
        with draft.open("rb") as file:
            line_count = sum(1 for _ in file)
        if line_count != by_game.total():
            detail = f"{draft} had {line_count:,} lines for {by_game.total():,} events."
            raise Problem("state_conflict", f"{detail} Nothing was dropped. Run this again.")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    _flush_directory(path.parent)
    return by_game


def _batches(partition: Partition) -> Iterator[tuple[int, str, list[int]]]:
    first = partition.first_id
    while rows := sql.by_index("next", first=first, end=partition.end_id, limit=EVENTS_PER_QUERY):
        by_game = defaultdict(list)
        for row_id, game_id, game in rows:
            if game is not None:
                by_game[game_id, game].append(row_id)
        yield from ((game_id, game, row_ids) for (game_id, game), row_ids in by_game.items())
        first = rows[-1][0] + 1


def _flush_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
