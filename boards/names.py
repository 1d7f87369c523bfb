"""What may be an ID, a name or a time. Each check returns the value to store."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import msgspec

from foundation.http.problems import invalid

MAX_ID_BYTES = 128
MAX_NAME_CHARACTERS = 64
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
END_OF_TIME = datetime(9000, 1, 1, tzinfo=UTC)
# How far ahead of this server's clock an event may be dated.
MAX_CLOCK_SKEW = timedelta(minutes=5)

TEAMS = "teams"
GLOBAL = "global"
LEAGUE = "league"  # In a board ID, a player's own group; in a reward tier, every group.

Time = Annotated[datetime, msgspec.Meta(tz=True)]
OpaqueId = str | int

SLUG = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
# At most 59 characters, so that `team-` and the ID fit in the 64 of a scope.
TEAM_ID = re.compile(r"[A-Za-z0-9_-]{1,59}")
_UNSTORABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def slug(field: str, value: str) -> str:
    if not SLUG.fullmatch(value):
        raise invalid(
            field, "must be 1 to 64 letters, digits, _ or -, and start with a letter or digit"
        )
    return value


def opaque_id(field: str, value: OpaqueId) -> str:
    text = plain(field, str(value))
    if not 0 < len(text.encode()) <= MAX_ID_BYTES:
        raise invalid(field, f"must be 1 to {MAX_ID_BYTES} bytes of UTF-8")
    if text in (".", ".."):
        raise invalid(field, "cannot be . or .., which a URL cannot carry")
    return text


def team_id(value: str) -> str:
    if not TEAM_ID.fullmatch(value):
        raise invalid("teamId", "must be 1 to 59 letters, digits, _ or -, as it names a board")
    return value


def display_name(field: str, value: str) -> str:
    if len(value) > MAX_NAME_CHARACTERS:
        raise invalid(field, f"must be at most {MAX_NAME_CHARACTERS} characters")
    return plain(field, value)


def time(field: str, value: datetime) -> datetime:
    if not EPOCH <= value < END_OF_TIME:
        raise invalid(field, f"must lie between the years {EPOCH.year} and {END_OF_TIME.year}")
    return value.astimezone(UTC)


def plain(field: str, text: str) -> str:
    if _UNSTORABLE.search(text):
        raise invalid(field, "must not hold a control character or a lone surrogate")
    return text
