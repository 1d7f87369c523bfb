"""Walking a large board's standings in parts, so that no one snapshot lasts long."""

from collections.abc import Iterator

from foundation.stores.postgres import Statements

sql = Statements(__file__)

# A part spans this many row IDs, and so has at most that many standings.
ROWS_PER_PART = 2**17

SQL_PIECES = {name: sql.text(name).decode() for name in ("block", "in_part")}


def parts(board_id: int, start: int = -(2**45)) -> Iterator[dict[str, int]]:
    """Yields the parameters of `in_part` for each range of players that has a standing."""
    while (
        first := sql.in_index_order("next_player", board=board_id, first=start)[0][0]
    ) is not None:
        start = first + ROWS_PER_PART
        yield {"board": board_id, "first": first, "end": start}
