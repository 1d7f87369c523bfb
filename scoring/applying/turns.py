"""The order in which a worker serves waiting modes: queue by queue, however many modes each has.

A game has two queues: the modes in which events wait, and those in which only players are to be
redrawn or recounted. So a change to a player of thousands of modes holds up no new score.
"""

import itertools
from collections import defaultdict


class Turns:
    def __init__(self) -> None:
        self._clock = itertools.count(1)
        self._mode_served: dict[int, int] = {}
        self._queue_served: dict[int, int] = {}

    def order(self, queue_by_mode: dict[int, int]) -> list[int]:
        """One mode of each queue, then a second of each. Whoever was served last goes last."""
        modes_by_queue = defaultdict(list)
        for mode_id in sorted(queue_by_mode, key=lambda each: self._mode_served.get(each, 0)):
            modes_by_queue[queue_by_mode[mode_id]].append(mode_id)
        queues = sorted(modes_by_queue, key=lambda each: self._queue_served.get(each, 0))
        rounds = itertools.zip_longest(*(modes_by_queue[queue] for queue in queues))
        return [mode_id for modes in rounds for mode_id in modes if mode_id is not None]

    def note_served(self, queue: int, mode_id: int) -> None:
        self._queue_served[queue] = self._mode_served[mode_id] = next(self._clock)
