import asyncio
import contextlib
import functools
from collections.abc import AsyncGenerator
from datetime import UTC, datetime

from api import players
from boards.access.permissions import KEYS, MANAGERS
from boards.catalog import catalog
from boards.profiles.players import find_player
from foundation.http.messages import JSON_HEADERS, ApiRequest, Reply, reply
from foundation.http.openapi import describe
from foundation.http.shapes import Shape
from foundation.http.streaming import streamed
from foundation.stores.postgres import DATABASE_DOWN, management
from moderation.privacy import erasure, export
from scoring.seasons import tasks as season_tasks

WAIT_SECONDS = 3


class ErasureAnswer(Shape):
    finished: bool


class PlayerView(players.PlayerView):
    """Adds erasure, which reaches into every package's tables."""

    deleters = MANAGERS

    @describe("erasePlayer", "Erase a player", {200: ErasureAnswer, 202: ErasureAnswer})
    async def delete(self, request: ApiRequest, game: str, player: str) -> Reply:
        """202 means that the player is erased, and a worker is removing the last traces."""
        caller = self.caller
        row_id = await management.run(
            erasure.erase,
            caller.actor,
            caller.game_id,
            caller.game_secret,
            self.own(player),
            datetime.now(UTC),
        )
        finished = row_id is None
        with contextlib.suppress(TimeoutError, *DATABASE_DOWN):
            async with asyncio.timeout(WAIT_SECONDS):
                while not finished and not (
                    finished := await management.run(erasure.finish, row_id, datetime.now(UTC))
                ):
                    season_tasks.hurry()  # A finalized season's index is removed by a worker.
                    await asyncio.sleep(0.05)
        catalog.forget()
        return reply(ErasureAnswer(finished), 200 if finished else 202)


class ExportView(players.OnePlayerView):
    readers = KEYS

    @describe("exportPlayer", "All that is held on a player", {200: export.PlayerExport})
    async def get(self, request: ApiRequest, game: str, player: str) -> Reply:
        """It is safe to hand to the player, and is recorded in the audit trail."""
        caller, player_id = self.caller, self.own(player)
        if request.method == "HEAD":
            await management.run(find_player, caller.game_id, player_id)
            return Reply(200, b"")
        file = await management.run(
            export.PlayerFile, caller.actor, caller.game_id, game, player_id
        )
        return streamed(200, JSON_HEADERS, functools.partial(_chunks_of, file))


async def _chunks_of(file: export.PlayerFile) -> AsyncGenerator[bytes, None]:
    while chunk := await management.run(file.next_chunk):
        yield chunk
