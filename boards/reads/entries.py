"""Members as a viewer may see them."""

from collections.abc import Iterable
from datetime import datetime

from boards.access.authentication import Caller
from boards.ranking import scores
from boards.ranking.ordering import PUBLIC
from boards.rules.rulebook import Rulebook
from leaderboard_site.http.shapes import Shape


class Entry(Shape, omit_defaults=True, gc=False):
    """`playerId`, `name` and `country` are null for a player who is hidden from the viewer."""

    rank: int
    player_id: str | None
    name: str | None
    country: str | None
    score: scores.ShownNumber
    achieved_at: datetime
    score_text: str | None = None
    tiebreaks: list[int] | None = None
    board_rank: int | None = None


def sees_everyone(viewer: Caller | None) -> bool:
    return viewer is not None and viewer.player_id is None


def show(
    book: Rulebook, viewer: Caller | None, ranks: Iterable[int], members: Iterable[bytes]
) -> list[Entry]:
    entries = unmasked(book, ranks, members)
    if not sees_everyone(viewer):
        me = viewer.player_id if viewer else None
        visibility = book.ordering.visibility
        for entry, member in zip(entries, members, strict=True):
            if visibility(member) != PUBLIC and entry.player_id != me:
                entry.player_id = entry.name = entry.country = None
    return entries


def unmasked(book: Rulebook, ranks: Iterable[int], members: Iterable[bytes]) -> list[Entry]:
    unpack, decimals = book.ordering.unpack, book.rules.decimals
    entries = []
    for rank, member in zip(ranks, members, strict=True):
        (units, *tiebreaks), achieved_at, player_id, country, name = unpack(member)
        score = scores.as_json(units, decimals)
        text = scores.text_if_unsafe(units, decimals)
        entries.append(
            Entry(rank, player_id, name, country, score, achieved_at, text, tiebreaks or None)
        )
    return entries
