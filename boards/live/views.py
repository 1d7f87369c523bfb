"""The three things that a client can watch. Each is the read of the same name."""

import hashlib
from collections.abc import Callable, Hashable
from datetime import datetime
from typing import ClassVar, NamedTuple

import msgspec

from boards.access.authentication import Caller
from boards.live.messages import EncodedView
from boards.reads import answers, dispatch, friends, top
from boards.reads.address import Address
from boards.reads.answers import BoardAnswer
from boards.reads.entries import Audiences
from boards.reads.queries import Around, BoardSlice, FromRank
from foundation.http import shapes

SMALL_UPDATE_BYTES = 32 * 1024


class ReadContext(NamedTuple):
    """A board's address, and the freshness that its views may claim if they are read after this."""

    address: Address
    as_of: datetime
    now: datetime


class ViewUpdate:
    """One read of a view, for every audience. It is encoded for each when first asked for."""

    __slots__ = (
        "_answer",
        "_audiences",
        "_context",
        "_states",
        "_view",
        "as_of",
        "fingerprint",
        "large_bytes",
        "shared",
    )

    def __init__(
        self,
        view: "View",
        context: ReadContext,
        content: BoardSlice | bytes,
        answer: Callable[[Caller | None], BoardAnswer],
    ) -> None:
        """`content` is the cut that it shows, or the JSON of entries in which nobody is hidden."""
        if isinstance(content, BoardSlice):
            ranks, members, shown = content.ranks, content.members, content.members
        else:
            ranks, members, shown = (), (), [content]
        # While this stays equal, no audience sees a change. A watch keeps it for every view.
        self.fingerprint = hash((context.address.key_prefix, *ranks, *shown))
        # What it keeps in memory, as members and as JSON, or 0 if that is too little to count.
        size = 2 * sum(map(len, shown))
        self.large_bytes = size if size > SMALL_UPDATE_BYTES else 0
        # Frames of one cached page have the same, and so count once.
        self.shared: object = content
        self.as_of = context.as_of
        self._view = view
        self._context = context
        self._answer = answer
        self._audiences = Audiences(context.address.rulebook, members)
        self._states: dict[Hashable, EncodedView] = {}

    def state_for(self, viewer: Caller | None) -> EncodedView:
        audience = self._audiences.of(viewer)
        state = self._states.get(audience)
        if state is None:
            # Hashed, since it is kept in Redis and a view may name a player.
            named = self._context.address.key_prefix + msgspec.msgpack.encode(self._view)
            subject = hashlib.blake2b(named, digest_size=12).digest()
            state = self._states[audience] = EncodedView(
                self._view.name, subject, self._answer(viewer)
            )
        return state


class TopView(msgspec.Struct, frozen=True, array_like=True, tag=True):
    limit: int
    name: ClassVar[str] = "top"

    @property
    def size(self) -> int:
        return self.limit

    async def read(self, context: ReadContext) -> ViewUpdate:
        address, as_of, now = context
        page, _ = await top.page_of(address, FromRank(1, self.limit))
        return ViewUpdate(
            self,
            context,
            page.board_slice,
            lambda viewer: top.answer_of(address, viewer, page, as_of, now)[0],
        )


class AroundView(msgspec.Struct, frozen=True, array_like=True, tag=True):
    player_id: str
    radius: int
    name: ClassVar[str] = "around"

    @property
    def size(self) -> int:
        return 2 * self.radius + 1

    async def read(self, context: ReadContext) -> ViewUpdate:
        address, as_of, now = context
        board_slice, _ = await dispatch.read(address, Around(self.player_id.encode(), self.radius))
        return ViewUpdate(
            self,
            context,
            board_slice,
            lambda viewer: answers.around_of(
                address, viewer, self.player_id, board_slice, as_of, now
            ),
        )


class FriendsView(msgspec.Struct, frozen=True, array_like=True, tag=True):
    player_id: str
    limit: int
    name: ClassVar[str] = "friends"

    @property
    def size(self) -> int:
        return self.limit

    async def read(self, context: ReadContext) -> ViewUpdate:
        address, as_of, now = context
        answer = await friends.friends(address, self.player_id, self.limit, now)
        as_of = min(as_of, answer.as_of)  # An old list of friends may have had to serve.
        answer.as_of, answer.stale = as_of, answers.is_stale(as_of, now)
        content = shapes.encode((answer.entries, answer.me))
        return ViewUpdate(self, context._replace(as_of=as_of), content, lambda viewer: answer)


View = TopView | AroundView | FriendsView
