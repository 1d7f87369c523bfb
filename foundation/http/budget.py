"""The memory that a web process may spend on answers that its clients have not yet taken.

A long answer first waits for room, while it costs nothing. It counts as *reserved* at its largest
possible size until it has been built, and then as *held* at its real size until its client has
taken it. `operations.server.output` drops the clients that do not take theirs.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable

from foundation.monitoring import instruments
from foundation.stores.fairness import Overloaded, Room, lane

MIB = 1024 * 1024
# For each lane. A short page may go on to twice these, so that long ones never keep it waiting.
RESERVED_BYTES = 6 * MIB
HELD_BYTES = 10 * MIB
# A lane that has less than this has room, whatever the other lanes have.
ASSURED_BYTES = 2 * MIB
# For all lanes together. Past it, clients are dropped at once.
MAX_HELD_BYTES = 40 * MIB

MAX_ENTRY_BYTES = 2_600  # With 2 KiB of metadata.
# An answer of up to this many entries does not wait for room.
FEW_ENTRIES = 25
SHORT_PAGE_BYTES = 128 * MAX_ENTRY_BYTES
MAX_WAITING = 5_000
MAX_WAIT_SECONDS = 10

_HELD = instruments.Gauge("flowrank_held_bytes", "Memory held for clients that have yet to read.")
_REFUSED = instruments.Counter(
    "flowrank_answers_refused_total", "Long answers that were not built, for lack of room."
)

Hold = tuple[str, int]  # A lane, and the ID of the object that is held.
_Turn = asyncio.Future[None]


class _Line:
    """One sender's requests of one size. The oldest and the newest are let in by turns.

    So none waits for ever, and one that comes after a flood does not wait for all of the flood.
    """

    def __init__(self) -> None:
        self.sizes: dict[_Turn, int] = {}
        self._newest_is_next = False

    def pop(self) -> tuple[_Turn, int]:
        self._newest_is_next = not self._newest_is_next
        turn = next(reversed(self.sizes) if self._newest_is_next else iter(self.sizes))
        return turn, self.sizes.pop(turn)


def _load(room: Room, name: str) -> int:
    own = room.held.get(name, 0)
    return own if own < ASSURED_BYTES else room.load(name)


class Budget:
    def __init__(self) -> None:
        self.reserved = Room(RESERVED_BYTES)
        self.held = Room(HELD_BYTES)
        self._holders: Counter[Hold] = Counter()
        # Keeping the object here keeps its ID from being used again.
        self._objects: dict[Hold, tuple[object, int]] = {}
        # By lane and whether the pages are short, then by sender. Senders take turns.
        self._lines: dict[tuple[str, bool], dict[Hashable, _Line]] = {}
        self._waiting: Counter[str] = Counter()
        self._will_admit = False

    async def reserve(self, size: int, sender: Callable[[], Hashable]) -> None:
        """Waits for room, or raises `Overloaded`. Call `unreserve` once the answer is built."""
        name = lane.get()
        kind = (name, size <= SHORT_PAGE_BYTES)
        if kind not in self._lines and self._has_room(*kind):
            self.reserved.add(name, size)
            return
        try:
            await self._wait(kind, sender(), size)
        except Overloaded:
            _REFUSED.labels().inc()
            raise

    def unreserve(self, size: int) -> None:
        self.reserved.give_back(lane.get(), size)
        self._admit_soon()

    def hold(self, name: str, content: object, size: int) -> Hold:
        """Counts `content` in the lane `name`, once however many clients share it."""
        hold = (name, id(content))
        self._holders[hold] += 1
        if hold not in self._objects:
            self._objects[hold] = (content, size)
            self.held.add(name, size)
            _HELD.labels().inc(size)
        return hold

    def release(self, hold: Hold) -> None:
        self._holders[hold] -= 1
        if not self._holders[hold]:
            del self._holders[hold]
            _, size = self._objects.pop(hold)
            self.held.give_back(hold[0], size)
            _HELD.labels().inc(-size)
            self._admit_soon()

    def is_full(self, name: str) -> bool:
        return _load(self.held, name) >= self.held.limit

    def _has_room(self, name: str, is_short: bool) -> bool:
        factor = 2 if is_short else 1
        return (
            _load(self.reserved, name) < factor * self.reserved.limit
            and _load(self.held, name) < factor * self.held.limit
        )

    async def _wait(self, kind: tuple[str, bool], sender: Hashable, size: int) -> None:
        name = kind[0]
        if self._waiting[name] >= MAX_WAITING:
            raise Overloaded
        turn: _Turn = asyncio.get_running_loop().create_future()
        self._lines.setdefault(kind, {}).setdefault(sender, _Line()).sizes[turn] = size
        self._waiting[name] += 1
        try:
            async with asyncio.timeout(MAX_WAIT_SECONDS):
                await turn
        except BaseException as error:
            if turn.done() and not turn.cancelled():  # The room had just been reserved.
                self.unreserve(size)
            else:
                self._leave_line(kind, sender, turn)
            if isinstance(error, TimeoutError):
                raise Overloaded from None
            raise
        finally:
            self._waiting[name] -= 1

    def _leave_line(self, kind: tuple[str, bool], sender: Hashable, turn: _Turn) -> None:
        lines = self._lines.get(kind, {})
        if line := lines.get(sender):
            line.sizes.pop(turn, None)
            if not line.sizes:
                del lines[sender]
            if not lines:
                del self._lines[kind]

    def _admit_soon(self) -> None:
        """Not at once, because an answer that has just been built is about to be held."""
        if self._lines and not self._will_admit:
            self._will_admit = True
            asyncio.get_running_loop().call_soon(self._admit)

    def _admit(self) -> None:
        self._will_admit = False
        for kind, lines in list(self._lines.items()):
            while lines and self._has_room(*kind):
                line = lines.pop(sender := next(iter(lines)))
                turn, size = line.pop()
                if line.sizes:
                    lines[sender] = line
                if not turn.cancelled():
                    self.reserved.add(kind[0], size)
                    turn.set_result(None)
            if not lines:
                del self._lines[kind]


budget = Budget()
