"""Moves the clients who asked for a player's own group to whichever group that now is."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from boards import names
from boards.board_id import BoardId
from boards.live.subscriber import Subscriber
from boards.reads.address import Address, locate
from foundation.http.views import as_problem
from foundation.stores.fairness import lane

POLL_SECONDS = 0.5
# Within a season, only an erasure takes a seat away.
SEAT_TRUSTED_SECONDS = 15
LOCATED_AT_ONCE = 500


@dataclass(slots=True)
class _Client:
    board: BoardId  # It names the player, and its season may be an alias.
    season: BoardId  # The global board of that season.
    address: Address
    located_at: float


class OwnGroups:
    def __init__(self, move: Callable[[Subscriber, Address], Awaitable[None]]) -> None:
        """`move` is called when a client's ID has come to mean another board."""
        self._move = move
        self._clients: dict[Subscriber, _Client] = {}
        self._task: asyncio.Task[None] | None = None

    def add(self, subscriber: Subscriber, board: BoardId, address: Address) -> None:
        season = board.with_scope(names.GLOBAL)
        self._clients[subscriber] = _Client(board, season, address, time.monotonic())
        if self._task is None:
            self._task = asyncio.create_task(self._run())

    def discard(self, subscriber: Subscriber) -> None:
        self._clients.pop(subscriber, None)

    async def _run(self) -> None:
        while self._clients:
            await asyncio.sleep(POLL_SECONDS)
            due = await self._due()
            for first in range(0, len(due), LOCATED_AT_ONCE):
                part = due[first : first + LOCATED_AT_ONCE]
                await asyncio.gather(*(self._relocate(*each) for each in part))
        self._task = None

    async def _due(self) -> list[tuple[Subscriber, _Client]]:
        """The clients who have no group yet, whose season has ended, or who are due a check."""
        clients, now = list(self._clients.items()), datetime.now(UTC)
        seasons = list({client.season for _, client in clients})
        found = await asyncio.gather(
            *(locate(each, now) for each in seasons), return_exceptions=True
        )
        slugs = {
            name: address.season.slug
            for name, address in zip(seasons, found, strict=True)
            if isinstance(address, Address)
        }
        long_ago = time.monotonic() - SEAT_TRUSTED_SECONDS
        return [
            (subscriber, client)
            for subscriber, client in clients
            if client.address.scope == names.LEAGUE
            or client.address.season.slug != slugs.get(client.season)
            or client.located_at < long_ago
        ]

    async def _relocate(self, subscriber: Subscriber, client: _Client) -> None:
        lane.set(subscriber.lane)
        try:
            address = await locate(client.board, datetime.now(UTC))
            if address.board_id != client.address.board_id:
                await self._move(subscriber, address)
        except Exception as error:
            # Any other failure is tried again. Meanwhile the broadcaster reports staleness.
            if (problem := as_problem(error)).status == 404:
                subscriber.end(problem)
        else:
            client.address, client.located_at = address, time.monotonic()
