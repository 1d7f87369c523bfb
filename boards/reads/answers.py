"""What every answer says of its board, and the reads about one player: rank and around."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from boards.access.authentication import Caller
from boards.ranking.freshness import STALE_AFTER
from boards.reads import dispatch, entries
from boards.reads.address import Address
from boards.reads.entries import Entry
from boards.reads.queries import Around, BoardSlice
from foundation.http.shapes import Shape

Accuracy = Literal["exact", "approximate"]
Heading = tuple[str, str, str, int, datetime, Accuracy, bool, int]


class BoardAnswer(Shape):
    board_id: str
    season_id: str
    season_state: str
    ranking_version: int
    as_of: datetime
    accuracy: Accuracy
    stale: bool
    player_count: int


class RankAnswer(BoardAnswer):
    entry: Entry | None
    percentile: float | None
    error_bound: (
        Annotated[int, Meta(description="If approximate: the most by which `rank` is off.")]
        | UnsetType
    ) = UNSET


class AroundAnswer(BoardAnswer):
    entries: list[Entry]


def heading(address: Address, board_slice: BoardSlice, as_of: datetime, now: datetime) -> Heading:
    """The fields of `BoardAnswer`, in order."""
    return (
        address.board_id,
        address.season.slug,
        address.rulebook.state(address.season, now),
        board_slice.version,
        as_of,
        "exact",
        is_stale(as_of, now),
        board_slice.player_count,
    )


def is_stale(as_of: datetime, now: datetime) -> bool:
    return now - as_of > STALE_AFTER


async def rank(
    address: Address,
    viewer: Caller | None,
    player_id: str,
    now: datetime,
    accuracy: Accuracy = "exact",
) -> RankAnswer:
    may_estimate = accuracy == "approximate"
    board_slice, as_of = await dispatch.read(address, Around(player_id.encode(), 0, may_estimate))
    answer = rank_of(address, viewer, player_id, board_slice, as_of, now)
    if may_estimate:  # A hidden player's bound would tell that they are ranked, and about where.
        answer.accuracy, answer.error_bound = (
            accuracy,
            board_slice.error_bound if answer.entry else 0,
        )
    return answer


def rank_of(
    address: Address,
    viewer: Caller | None,
    player_id: str,
    board_slice: BoardSlice,
    as_of: datetime,
    now: datetime,
) -> RankAnswer:
    for entry in _unless_hidden(address, viewer, player_id, board_slice):
        if entry.player_id == player_id:
            percentile = 100 * entry.rank / board_slice.player_count
            return RankAnswer(*heading(address, board_slice, as_of, now), entry, percentile)
    return RankAnswer(*heading(address, board_slice, as_of, now), None, None)


async def around(
    address: Address, viewer: Caller | None, player_id: str, radius: int, now: datetime
) -> AroundAnswer:
    board_slice, as_of = await dispatch.read(address, Around(player_id.encode(), radius))
    return around_of(address, viewer, player_id, board_slice, as_of, now)


def around_of(
    address: Address,
    viewer: Caller | None,
    player_id: str,
    board_slice: BoardSlice,
    as_of: datetime,
    now: datetime,
) -> AroundAnswer:
    found = _unless_hidden(address, viewer, player_id, board_slice)
    return AroundAnswer(*heading(address, board_slice, as_of, now), found)


def _unless_hidden(
    address: Address, viewer: Caller | None, player_id: str, board_slice: BoardSlice
) -> list[Entry]:
    """A hidden player, looked up by ID, is answered like one who is unranked."""
    shown = entries.show(address.rulebook, viewer, board_slice.ranks, board_slice.members)
    for entry in shown:
        if entry.player_id == player_id:
            return shown
    return []
