"""The pieces of SQL that rank a board's standings. No other SQL knows how a member is laid out.

They only sort and slice the `member` column, which `ordering` wrote, so the order is not repeated.
"""

from boards.ranking.ordering import COLUMN_LENGTH, ERASED_MARK, TIME_LENGTH, Ranking
from foundation.stores.postgres import Statements

_TIE_LENGTH = f"{COLUMN_LENGTH} * cardinality(columns)"
_KEY_LENGTH = f"{_TIE_LENGTH} + {TIME_LENGTH}"
_BY_TIE = f"OVER (ORDER BY substring(member FOR {_TIE_LENGTH}))"

_PIECES = {
    "place": "row_number() OVER (ORDER BY member)",
    "sort_key": f"substring(member FOR {_KEY_LENGTH})",
    "is_erased": f"get_byte(member, {_KEY_LENGTH}) = {ord(ERASED_MARK)}",
}
_SHARED_RANK: dict[Ranking, str] = {
    "ordinal": "NULL::bigint",
    "competition": f"rank() {_BY_TIE}",
    "dense": f"dense_rank() {_BY_TIE}",
}


def by_ranking(module_file: str) -> dict[Ranking, Statements]:
    """A module's statements for each ranking, with `{{shared_rank}}` and the pieces filled in."""
    return {
        ranking: Statements(module_file, shared_rank=shared_rank, **_PIECES)
        for ranking, shared_rank in _SHARED_RANK.items()
    }
