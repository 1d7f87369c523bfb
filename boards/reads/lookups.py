"""Where some players stand on a board, and where a score would."""

from collections.abc import Sequence
from datetime import datetime

from boards.access.authentication import Caller
from boards.ranking import scores
from boards.reads import dispatch, entries
from boards.reads.address import Address
from boards.reads.answers import BoardAnswer, heading
from boards.reads.entries import Entry
from boards.reads.queries import OfPlayers, RankFor
from boards.rules.definition import Rules


class PlayersAnswer(BoardAnswer):
    entries: list[Entry]


class RankForAnswer(BoardAnswer):
    rank: int


async def players(
    address: Address, viewer: Caller | None, player_ids: Sequence[str], now: datetime
) -> PlayersAnswer:
    """Those who are hidden from the viewer are left out, like the unranked."""
    query = OfPlayers([player_id.encode() for player_id in set(player_ids)])
    board_slice, as_of = await dispatch.read(address, query)
    found = sorted(zip(board_slice.places, board_slice.ranks, board_slice.members, strict=True))
    ranks, members = [each[1] for each in found], [each[2] for each in found]
    shown = entries.show(address.rulebook, viewer, ranks, members)
    named = [entry for entry in shown if entry.player_id is not None]
    return PlayersAnswer(*heading(address, board_slice, as_of, now), named)


async def rank_for(
    address: Address, score: str, tiebreaks: Sequence[str], now: datetime
) -> RankForAnswer:
    """As a newcomer's, so nobody's present entry is taken off the board first."""
    columns = _columns(address.rulebook.rules, score, tiebreaks)
    board_slice, as_of = await dispatch.read(
        address, RankFor(address.rulebook.ordering.sort_key(columns, now))
    )
    return RankForAnswer(*heading(address, board_slice, as_of, now), board_slice.ranks[0])


def _columns(rules: Rules, score: str, tiebreaks: Sequence[str]) -> list[int]:
    if tiebreaks:
        sent = [scores.parse("tiebreaks", each) for each in tiebreaks]
    else:
        worst = {"asc": scores.MAX_UNITS, "desc": scores.MIN_UNITS}
        sent = [worst[column.order] for column in rules.tiebreaks]
    return rules.columns([scores.parse("score", score), *sent])
