"""A revision's grants as CSV or JSON Lines, with those that are withheld marked."""

import json
from collections.abc import Generator, Iterator
from typing import Any

import msgspec

from boards import csv_guard
from boards.results.export import Format
from boards.results.rewards import Payout

GRANTS_A_CHUNK = 2_000
HEADINGS = [
    *("grantId", "withheld", "revision", "scopeId", "tierId", "rank"),
    *("playerId", "teamId", "name", "reward"),
]


def chunks(payout: Payout, format: Format) -> Generator[bytes, None, None]:
    """A query for each chunk, so a slow download holds no transaction open."""
    if format == "csv":
        yield csv_guard.lines([HEADINGS])
    for rows in _rows(payout):
        if format == "csv":
            yield csv_guard.lines([_cell(row[name]) for name in HEADINGS] for row in rows)
        else:
            yield msgspec.json.Encoder().encode_lines(rows)


def _rows(payout: Payout) -> Iterator[list[dict[str, Any]]]:
    for offset in range(0, payout.grant_count, GRANTS_A_CHUNK):
        yield [
            {"teamId": None, **msgspec.to_builtins(grant), "name": name, "withheld": is_withheld}
            for grant, name, is_withheld in payout.listed(offset, GRANTS_A_CHUNK)
        ]


def _cell(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)
