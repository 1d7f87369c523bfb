"""What the sweep last published about owed work, from which a source works out its `asOf`.

A source takes the sweep before it reads the board, so its slice is never older than it claims.
"""

import time
from datetime import datetime

from redis import RedisError

from boards.names import EPOCH
from boards.ranking import freshness
from boards.ranking.freshness import Freshness
from boards.reads.address import Address
from foundation.stores.redis import common

KEPT_SECONDS = 0.1
NO_SWEEP = Freshness(EPOCH)


class _LastSweep:
    def __init__(self) -> None:
        self.known = NO_SWEEP
        self.is_redis_away = False
        self._fetched_at = 0.0

    async def fetch(self) -> Freshness:
        """An older sweep only makes a read claim less, so it is safe to reuse one."""
        if time.monotonic() - self._fetched_at > KEPT_SECONDS:
            try:
                if published := await common.call((b"GET", freshness.KEY)):
                    self.known = freshness.decode(published)
                self.is_redis_away = False
            except RedisError:
                self.is_redis_away = True
            self._fetched_at = time.monotonic()
        return self.known


last_sweep = _LastSweep()


def as_of_by(sweep: Freshness, address: Address) -> datetime:
    rulebook = address.rulebook
    return sweep.as_of(rulebook.game_id, rulebook.mode_id, address.season.slug, address.scope)
