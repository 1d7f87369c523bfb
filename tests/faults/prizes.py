"""A second game on the install, which plays for prizes through the same faults."""

import random
import threading
from collections import Counter
from contextlib import closing, contextmanager

from tests.faults.api import PATIENCE_SECONDS
from tests.model.contests import Organiser
from tests.model.payouts import Payouts, served
from tests.model.referee import Referee
from tests.support.client import GameClient

GAME = "prizes"
REFUSED_SHARE = 0.05  # Of webhook messages.


class PrizeGame:
    def __init__(self, port: int, key: str, chance: random.Random, abandoned: threading.Event):
        self.turn = threading.Lock()  # Held during a step.
        self._client = GameClient(f"http://127.0.0.1:{port}", GAME, {"manager": key})
        self._payouts, self._refusing = Payouts(), random.Random(chance.random())
        self._referee = Referee(self._client, self._payouts, PATIENCE_SECONDS, abandoned)
        self.organiser = Organiser(self._referee, chance)
        self._refused = set()

    @contextmanager
    def started(self):
        with closing(self._client), served(self._payouts, self._refuses) as url:
            self._payouts.secret = self.organiser.subscribe(url)
            yield

    def run(self, stopping: threading.Event):
        while not stopping.wait(0.1):
            with self.turn:
                self.organiser.step()

    def check_end(self):
        self.organiser.finish_season()
        self.organiser.check_payouts()

    def counts(self):
        seen = {"grant IDs": len(self._referee.named), "messages": self._payouts.message_count}
        return self.organiser.counts + Counter(seen)

    def _refuses(self, message_id):
        """Only once, since later retries take minutes."""
        if message_id in self._refused or self._refusing.random() >= REFUSED_SHARE:
            return False
        self._refused.add(message_id)
        return True
