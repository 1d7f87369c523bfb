"""Whose result or reward on a board differs from what a revision gave them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from boards.models import Revision
from boards.ranking import in_sql
from boards.results.rewards import Award
from leaderboard_site.stores.postgres import as_json

sql = in_sql.by_ranking(__file__)


def record(
    board_ids: Iterable[int], before: Revision, revision: Revision, awards: Sequence[Award]
) -> None:
    # A league has awards on thousands of boards, so each statement is sent only its own.
    by_board = defaultdict(list)
    for award in awards:
        by_board[award.board].append(award)
    named = {"revision_id": revision.id, "number": revision.number}
    for board_id in board_ids:
        _compare("record", board_id, before, by_board[board_id], **named)


def foresee(board_id: int, before: Revision, awards: Sequence[Award], limit: int) -> list[Any]:
    """The first rows that `record` would write, if the standings were finalized now."""
    own = [award for award in awards if award.board == board_id]
    return _compare("foresee", board_id, before, own, limit=limit)


def _compare(
    statement: str, board_id: int, before: Revision, awards: list[Award], **params: object
) -> list[Any]:
    return sql[before.season.mode.rules["ranking"]](
        statement,
        board=board_id,
        previous_id=before.id,
        previous_number=before.number,
        awards=as_json(awards),
        **params,
    )
