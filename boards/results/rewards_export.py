"""A revision's grants as CSV or JSON Lines, with those that are withheld marked."""

import json
from collections.abc import Generator
from typing import Any

import msgspec

from boards import csv_guard
from boards.results.export import Format
from boards.results.rewards import ListedGrant, Payout

GRANTS_A_CHUNK = 2_000
HEADINGS = [
    *("grantId", "withheld", "revision", "scopeId", "tierId", "rank"),
    *("playerId", "teamId", "name", "reward"),
]


def chunks(payout: Payout, format: Format) -> Generator[bytes, None, None]:
    """A query for each chunk, so a slow download holds no transaction open."""
    if format == "csv":
        yield csv_guard.lines([HEADINGS])
    for offset in range(0, payout.grant_count, GRANTS_A_CHUNK):
        rows = [_row(listed) for listed in payout.listed(offset, GRANTS_A_CHUNK)]
        if format == "csv":
            yield csv_guard.lines([_cell(row[name]) for name in HEADINGS] for row in rows)
        else:
            yield msgspec.json.Encoder().encode_lines(rows)


def _row(listed: ListedGrant) -> dict[str, Any]:
    grant = msgspec.to_builtins(listed.grant)
    return {"teamId": None, **grant, "name": listed.name, "withheld": listed.is_withheld}


def _cell(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)
