"""Keeps a database to one Redis at a time.

Workers mark a change as shown once their own Redis has it, so a second Redis would miss the change
and still call its boards fresh. A row names the Redis in use, and its workers keep renewing it. The
workers of any other Redis do nothing until that row has lapsed.
"""

import logging
import time
from datetime import datetime
from math import inf
from typing import NamedTuple

from django.conf import settings

from foundation.stores import redis
from foundation.stores.postgres import Statements
from foundation.stores.redis import urls

log = logging.getLogger(__name__)
sql = Statements(__file__)

RENEW_SECONDS = 1
# A process trusts its last look for RENEW_SECONDS, and the row may have been that old by then.
LAPSE_SECONDS = 4


class InUse(NamedTuple):
    name: str
    renewed_at: datetime
    age_seconds: float
    # How long ago the workers of another Redis were last turned away.
    refused_seconds_ago: float | None

    @property
    def has_lapsed(self) -> bool:
        return self.age_seconds >= LAPSE_SECONDS


def in_use() -> InUse | None:
    rows = sql("look", region=settings.REGION)
    return InUse(*rows[0]) if rows else None


def name_of(info: dict[str, str], url: str) -> str:
    """Names a Redis from its INFO reply. A restart or a failover changes the name."""
    return f"{info['run_id']}/{urls.parse(url).options.get('db', 0)}"


class _Claim:
    def __init__(self) -> None:
        self._held_as = ""
        self._held_at = -inf
        self._other_renewed_at: datetime | None = None

    def hold(self) -> bool:
        """Returns whether this process's Redis is the one in use, and claims that if it is free."""
        began = time.monotonic()
        if began - self._held_at < RENEW_SECONDS:
            return True
        (node,) = redis.common.primaries()
        name, found = name_of(node.info(b"server", b"replication"), redis.common.url), in_use()
        is_recent = found and found.name == name and found.age_seconds < RENEW_SECONDS
        # The former name lets workers go on at once when their Redis restarts or fails over.
        names = {"name": name, "former": self._held_as, "region": settings.REGION}
        if is_recent or sql("claim", **names, lapse=LAPSE_SECONDS):
            self._held_as, self._held_at, self._other_renewed_at = name, began, None
            return True
        self._note_refusal(found)
        return False

    def _note_refusal(self, other: InUse | None) -> None:
        """Only a row that is still being renewed shows that another install is running."""
        before, self._other_renewed_at = self._other_renewed_at, other and other.renewed_at
        if other and before and other.renewed_at != before:
            log.error("Standing by: this database is being served through another Redis")
            sql("note_refusal", region=settings.REGION)


hold = _Claim().hold
