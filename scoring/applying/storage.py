"""How the writer reads and writes rows of standings.

A player whom the policy does not rank yet has a row too, for the policy's state. That row is filed
under the negated row ID of its board. So what reads, counts or finalizes a board never meets it.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec

from boards.policies.aggregate import Aggregate
from foundation.stores.postgres import Statements, as_json
from scoring.applying.player_standings import Change, StoredStanding

sql = Statements(__file__)


class _Row(msgspec.Struct, omit_defaults=True, gc=False):
    player: int
    season: int | None
    board: int
    member: bytes
    country: str | None
    # The fields of `Aggregate`.
    columns: list[int]
    at: datetime
    event: str
    is_nonzero: bool
    metadata: str | None = None
    state: list[int] | None = None
    lineup: list[int] | None = None


def load(
    wanted: list[dict[str, int | None]],
) -> Iterator[tuple[int, int, str, bool, StoredStanding]]:
    """Takes {player, season}. Gives player, season, scope, whether ranked, and the standing."""
    rows = sql("load", wanted=as_json(wanted)) if wanted else []
    for player, season_id, scope, is_ranked, country, member, *fields in rows:
        yield (
            player,
            season_id,
            scope,
            is_ranked,
            StoredStanding(Aggregate(*fields), country, member),
        )


def write(changes_by_board_id: Iterable[tuple[int, list[Change]]], *, ranked: bool) -> None:
    written, removed = [], []
    for board_id, changes in changes_by_board_id:
        board = board_id if ranked else -board_id
        for player, season, _, _, new in changes:
            if new:
                written.append(
                    _Row(player, season.id, board, new.member, new.country, *new.aggregate)
                )
            else:
                removed.append({"player": player, "season": season.id, "board": board})
    if written:
        sql("write", standings=as_json(written))
    if removed:
        sql("remove", standings=as_json(removed))
