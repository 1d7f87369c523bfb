"""Lists that come a page at a time, and the numbers that callers hand back."""

import re
from typing import Annotated

from msgspec import Meta

from foundation.http import shapes
from foundation.http.problems import Problem, invalid

_NUMBER = re.compile(r"[0-9]{1,18}")  # Always fits a bigint.


class ListQuery(shapes.Query):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    cursor: Annotated[str, Meta(description="The `nextCursor` of the page before.")] = ""


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def number_in(cursor: str) -> int:
    if not is_number(cursor):
        raise foreign_cursor()
    return int(cursor)


def before(cursor: str) -> int:
    """The row ID to stay under, for a list that runs from the newest row back."""
    return number_in(cursor) if cursor else 2**63 - 1


def foreign_cursor() -> Problem:
    return invalid("cursor", "is not one that this list gave out")
