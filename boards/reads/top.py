"""Pages of a board. The same few are asked for all day, so each is rendered once a version."""

import hashlib
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from cachetools import LRUCache

from boards.access.authentication import Caller
from boards.reads import cursors, dispatch, entries
from boards.reads.address import Address
from boards.reads.answers import BoardAnswer, heading
from boards.reads.entries import Entry
from boards.reads.queries import BoardSlice, PageQuery
from foundation.http import shapes

# About 40,000 entries, or 2,500 with the largest metadata.
MAX_CACHED_BYTES = 12 * 1024 * 1024


class TopAnswer(BoardAnswer):
    entries: list[Entry]
    next_cursor: str | None
    previous_cursor: str | None


class _Rendering(NamedTuple):
    entries: Any  # Already JSON.
    digest: str


class Page:
    def __init__(self, address: Address, board_slice: BoardSlice) -> None:
        self.board_slice = board_slice
        self.next_cursor = self.previous_cursor = None
        if board_slice.members and board_slice.places[-1] < board_slice.player_count:
            self.next_cursor = cursors.seal(address, cursors.FORWARD, board_slice.members[-1])
        if board_slice.members and board_slice.places[0] > 1:
            self.previous_cursor = cursors.seal(address, cursors.BACK, board_slice.members[0])
        self._audiences = entries.Audiences(address.rulebook, board_slice.members)
        self._shared: dict[bool, _Rendering] = {}

    def rendered(self, address: Address, viewer: Caller | None) -> _Rendering:
        audience = self._audiences.of(viewer)
        if isinstance(audience, str):  # A hidden player's own is not kept.
            return self._render(address, viewer)
        if audience not in self._shared:
            self._shared[audience] = self._render(address, viewer)
        return self._shared[audience]

    def _render(self, address: Address, viewer: Caller | None) -> _Rendering:
        body = shapes.encode(
            entries.show(address.rulebook, viewer, self.board_slice.ranks, self.board_slice.members)
        )
        digest = hashlib.blake2b(address.key_prefix + body, digest_size=8).hexdigest()
        return _Rendering(msgspec.Raw(body), digest)


def _bytes_of(page: Page) -> int:
    """Each entry is kept as a member and as JSON."""
    members = page.board_slice.members
    return 2_000 + 200 * len(members) + 2 * sum(map(len, members))


_pages: LRUCache[tuple[bytes, PageQuery], Page] = LRUCache(MAX_CACHED_BYTES, getsizeof=_bytes_of)


async def top(
    address: Address, viewer: Caller | None, window: PageQuery, now: datetime
) -> tuple[TopAnswer, str]:
    """The page and its ETag, which covers everything but `asOf`."""
    return answer_of(address, viewer, *await page_of(address, window), now)


async def page_of(address: Address, window: PageQuery) -> tuple[Page, datetime]:
    key = (address.key_prefix, window)
    page = _pages.get(key)
    board_slice, as_of = await dispatch.read(address, window, page.board_slice if page else None)
    if page is None or page.board_slice is not board_slice:
        page = _pages.get(key)  # Another request may have rendered this version meanwhile.
        if page is None or page.board_slice != board_slice:
            page = _pages[key] = Page(address, board_slice)
    return page, as_of


def answer_of(
    address: Address, viewer: Caller | None, page: Page, as_of: datetime, now: datetime
) -> tuple[TopAnswer, str]:
    board_slice, shown = page.board_slice, page.rendered(address, viewer)
    answer = TopAnswer(
        *heading(address, board_slice, as_of, now),
        shown.entries,
        page.next_cursor,
        page.previous_cursor,
    )
    return answer, f'"{board_slice.version}-{shown.digest}-{answer.season_state}-{answer.stale:d}"'
