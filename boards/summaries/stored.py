"""Loads and saves a board's summary, and brings it up to date from the outbox.

A stored position names its player by row ID, so a summary holds nothing to erase. The position of
a player who has been erased is left out when it is loaded, which only joins two gaps.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

import msgspec
from django.db import transaction

from boards.participant_kind import ParticipantKind
from boards.ranking.ordering import ERASED_MARK, Ordering, Ranking, erased_row_id
from boards.scopes import kind_of
from boards.summaries.summary import END, Boundary, Changes, Summary
from foundation.stores.postgres import Statements, as_json

sql = Statements(__file__)

RECORDS_AT_ONCE = 200
# Each step may widen a gap by one, however little it takes. A follower that is worn after this many
# short steps starts again from the saved summary, and takes the same records in long ones.
MAX_SHORT_STEPS = 10

_decode_changes = msgspec.msgpack.Decoder(dict[str, bytes]).decode
_decode_keys = msgspec.msgpack.Decoder(list[bytes]).decode


class BoardState(NamedTuple):
    id: int
    version: int
    player_count: int
    run_start: int
    game_id: int
    season_id: int
    scope: str
    is_sealed: bool
    tiebreak_count: int
    ranking: Ranking
    is_damaged: bool  # Its standings have drifted, so its summary may be off by any amount.
    # These two are None if it has no summary. One of them changes whenever the summary is saved.
    saved_version: int | None
    rested_at: datetime | None

    @property
    def ordering(self) -> Ordering:
        """Members are only compared and cut here, for which the directions make no difference."""
        return Ordering(["desc"] * (1 + self.tiebreak_count), self.ranking)

    @property
    def kind(self) -> ParticipantKind:
        return kind_of(self.scope).ranks


class _Content(msgspec.Struct, array_like=True):
    is_dense: bool
    player_count: int
    # Each boundary and then each leader, as a sort key and a row ID. The row ID is 0 for a bound
    # that names nobody, and negative for a player who goes by `ERASED_MARK`.
    keys: list[bytes]
    players: list[int]
    counts: list[tuple[int, int]]  # The least and the most of each boundary.


@contextmanager
def one_snapshot() -> Iterator[None]:
    """Everything else in this module must be called inside it."""
    with transaction.atomic():
        sql("one_snapshot")
        sql("by_index")
        yield


def states(board_ids: Sequence[int]) -> list[BoardState]:
    return list(map(BoardState._make, sql("states", boards=as_json(board_ids))))


class Follower:
    """A saved summary, as far as it has followed the outbox since."""

    def __init__(self, board: BoardState, summary: Summary) -> None:
        self.summary = summary
        self._began_from = _basis(board)
        self._short_steps = 0
        # For dense ranks: how many players now have each tie whose saved count is out of date.
        self._tie_counts: dict[bytes, int] = {}

    @classmethod
    def load(cls, board: BoardState) -> "Follower | None":
        """None if the board has yet to be counted for its present ranking."""
        rows = sql("content", board=board.id)
        content = msgspec.msgpack.decode(rows[0][0], type=_Content) if rows else None
        if content is None or content.is_dense != (board.ranking == "dense"):
            return None
        ids = dict(sql("player_ids", players=as_json(set(content.players))))
        ids |= {each: f"{ERASED_MARK}{-each}" for each in content.players if each < 0}
        positions = [
            key if not player else key + ids[player].encode() + b"\0" if player in ids else None
            for key, player in zip(content.keys, content.players, strict=True)
        ]
        counted = zip(positions, content.counts, strict=False)
        boundaries = [Boundary(bound, *counts) for bound, counts in counted if bound is not None]
        leaders = list(filter(None, positions[len(content.counts) :]))
        version, count = board.saved_version or 0, content.player_count
        return cls(board, Summary(board.ordering, version, count, leaders, boundaries))

    def is_outdated(self, board: BoardState) -> bool:
        """Whether to load it again. Once another is saved, earlier records may be deleted."""
        is_widened = self._short_steps >= MAX_SHORT_STEPS and self.summary.is_worn
        return is_widened or self._began_from != _basis(board)

    def advance(self, board: BoardState) -> bool:
        """Takes the next few records. False if the outbox does not lead on from this version."""
        summary = self.summary
        records = sql("records", board=board.id, version=summary.version, limit=RECORDS_AT_ONCE)
        if not records:
            return False
        version = summary.version
        old_keys: dict[str, bytes] = {}
        members: dict[str, bytes] = {}
        steps = []
        for previous, reached, changes, replaced in records:
            if previous != version or replaced is None:
                return False
            version = reached
            members |= (changed := _decode_changes(changes))
            steps.append(zip(changed, _decode_keys(replaced), strict=True))
        for step in reversed(steps):  # A player's first record has the key that was counted.
            old_keys.update(step)
        removed = [b"%b%b\0" % (key, player.encode()) for player, key in old_keys.items() if key]
        entries = Changes(sorted(removed), sorted(filter(None, members.values())))
        count = summary.player_count + len(entries.added) - len(entries.removed)
        ties = self._changed_ties(board, entries) if board.ranking == "dense" else None
        self.summary = summary.moved(version, count, entries, ties)
        self._short_steps += len(records) < RECORDS_AT_ONCE
        return True

    def save(self, board: BoardState) -> None:
        if self._tie_counts:
            sql("save_ties", board=board.id, ties=as_json(list(self._tie_counts.items())))
        summary, length = self.summary, self.summary.ordering.key_length
        positions = [*(each.bound for each in summary.boundaries), *summary.leaders]
        # A damaged ID finds no player, and so is left out.
        named = [b"" if each == END else each[length:-1] for each in positions]
        ids = [each.decode(errors="replace") for each in named]
        rows = sql("row_ids", game=board.game_id, kind=board.kind, players=as_json(set(ids)))
        row_ids = {"": 0, **dict(rows)}
        content = _Content(board.ranking == "dense", summary.player_count, [], [], [])
        for place, (position, player_id) in enumerate(zip(positions, ids, strict=True)):
            erased = erased_row_id(player_id)
            if (player := -erased if erased else row_ids.get(player_id)) is not None:
                content.keys.append(position[:length] if player else position)
                content.players.append(player)
                if place < len(summary.boundaries):
                    content.counts.append(summary.boundaries[place][1:])
        packed = msgspec.msgpack.encode(content)
        sql("save", board=board.id, version=summary.version, content=packed, worn=summary.is_worn)

    def _changed_ties(self, board: BoardState, entries: Changes) -> Changes:
        """The ties that have lost their last player, and those that have gained their first."""
        tie, counts = self.summary.ordering.tie, self._tie_counts
        net = Counter(map(tie, entries.added))
        net.subtract(map(tie, entries.removed))
        changed = sorted(each for each in net if net[each])
        unknown = [each for each in changed if each not in counts]
        saved = dict(sql("tie_counts", board=board.id, ties=as_json(unknown)))
        counts |= {each: saved.get(each, 0) for each in unknown}
        added = [each for each in changed if not counts[each]]
        counts |= {each: counts[each] + net[each] for each in changed}
        return Changes([each for each in changed if not counts[each]], added)


def _basis(board: BoardState) -> object:
    """A new run of PostgreSQL may lack the last records that were followed."""
    return board.saved_version, board.rested_at, board.ranking, board.run_start
