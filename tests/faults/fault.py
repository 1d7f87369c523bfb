"""What a fault is, and what it is given to work with."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from tests.faults.api import Api
from tests.faults.prizes import PrizeGame
from tests.faults.senders import Sender
from tests.faults.stack import Stack

EVERY_PART = {"web", "worker", "background", "beat", "postgres", "redis", "senders", "rules"}


@dataclass
class Scene:
    stack: Stack
    api: Api
    limited_api: Api  # Its key has a rate limit, which a burst exceeds.
    senders: list[Sender]
    prizes: PrizeGame
    chance: random.Random

    def linger(self):
        """Mostly a moment, often past the 2 s that makes a board stale, seldom past a timeout."""
        (span,) = self.chance.choices([(0.1, 1), (2, 3.5), (6, 12)], [16, 7, 1])
        time.sleep(self.chance.uniform(*span))


class Fault(NamedTuple):
    name: str
    # Returns once the harm is over: what was killed has been started, what was paused is awake.
    inject: Callable[[Scene], None]
    # Two faults overlap only if they have none of these in common.
    needs: set[str]
