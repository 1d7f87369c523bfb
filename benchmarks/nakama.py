"""The same jobs as calls to Nakama's client API."""

import hashlib
import time
import uuid
import warnings
from typing import Any

import jwt

from benchmarks.client import Client
from benchmarks.errors import BenchmarkError
from benchmarks.population import Event, Population, player_id, player_name, player_named
from benchmarks.service import RADIUS, Entry, Service
from benchmarks.waiting import wait_until

DEFAULT_SESSION_KEY = "defaultencryptionkey"
TOKEN_SECONDS = 86_400

# The key's length is Nakama's choice, and its default is short.
warnings.filterwarnings("ignore", category=jwt.InsecureKeyLengthWarning)


def leaderboard_id(population: Population) -> str:
    return f"bench-{population.size}"


def owner_id(player: int) -> str:
    """Nakama's IDs must be UUIDs. These are scattered, as its own are."""
    digest = hashlib.blake2b(player_id(player).encode(), digest_size=16).digest()
    return str(uuid.UUID(bytes=digest, version=4))


class Nakama(Service):
    name = "Nakama"

    def __init__(self, client: Client, population: Population, seed: int, session_key: str) -> None:
        super().__init__(client, population, seed)
        self._session_key = session_key
        self._path = f"/v2/leaderboard/{leaderboard_id(population)}"
        self._tokens = {viewer: self._sign(viewer) for viewer in population.viewers}

    def top(self, viewer: int, limit: int) -> bytes:
        return self._read(viewer, f"?limit={limit}")

    def rank(self, viewer: int, player: int) -> bytes:
        # With no `limit`, Nakama fetches the owners alone and no top page.
        return self._read(viewer, f"?owner_ids={owner_id(player)}")

    def around(self, viewer: int, player: int) -> bytes:
        return self._read(viewer, f"/owner/{owner_id(player)}?limit={2 * RADIUS + 1}")

    def friends(self, viewer: int) -> bytes:
        players = [viewer, *self.population.friends(viewer)]
        return self._read(viewer, "?" + "&".join(f"owner_ids={owner_id(p)}" for p in players))

    def submit(self, event: Event) -> bytes:
        token = self._sign(event.player)
        return self.client.render("POST", self._path, token, {"score": str(event.score)})

    def entries(self, body: Any) -> list[Entry]:
        return [
            Entry(player_named(record["username"]), int(record["rank"]), int(record["score"]))
            for record in body.get("records") or body.get("owner_records", [])
        ]

    async def store_friends(self, viewers: list[int]) -> None:
        """The request names the friends, which spares Nakama looking up the list."""
        self._tokens |= {viewer: self._sign(viewer) for viewer in viewers}

    async def wait_until_ready(self) -> None:
        async def obstacle() -> str | None:
            answer = await self.client.send(self.rank(self.population.viewers[0], 0))
            if not answer.ok:
                raise BenchmarkError(
                    f"Nakama gave {answer}. Check --nakama and --nakama-session-key, and that it "
                    "was started after `python -m benchmarks.nakama_load` with the same --players."
                )
            ranked = int(answer.json().get("rank_count", 0))
            return None if ranked == self.population.size else f"it ranks {ranked:,} players"

        await wait_until("Nakama to fill its rank cache", obstacle, seconds=180)

    async def drain(self) -> None:
        """Nakama ranks a write before it answers."""

    def _read(self, viewer: int, suffix: str) -> bytes:
        return self.client.render("GET", self._path + suffix, self._tokens[viewer])

    def _sign(self, player: int) -> str:
        now, owner = int(time.time()), owner_id(player)
        claims = {"tid": owner, "uid": owner, "usn": player_name(player), "iat": now}
        return jwt.encode({**claims, "exp": now + TOKEN_SECONDS}, self._session_key, "HS256")
