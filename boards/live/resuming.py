"""What a client holds of each view, and how another web process comes to know it.

A `resume` names, for each view, a version and a digest of the entries. Redis keeps an outline of
those entries under the digest for a while, from which any process can make the missed patch.
"""

import asyncio
import re
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
from redis import RedisError

from boards.live.patches import EntryHash
from foundation.stores.batching import Overloaded
from foundation.stores.redis import common

KEPT_SECONDS = 90
RENEWED_AFTER_SECONDS = 10
# So the outlines of one web process never take more than about 25 MB of Redis.
MAX_BYTES_A_SECOND = 256 * 1024
_BYTES_A_KEY = 120

_PART = re.compile(r"([0-9a-f]{1,16})-([0-9a-f]{24})")
_decode = msgspec.msgpack.Decoder(tuple[bytes, list[EntryHash]]).decode


class EntryHashes:
    """Enough of a list of entries to patch it. `subject` names its board and view."""

    __slots__ = ("__weakref__", "digest", "entries", "kept_at", "subject")

    def __init__(self, digest: str, subject: bytes, entries: list[EntryHash]) -> None:
        self.digest = digest
        self.subject = subject
        self.entries = entries
        self.kept_at = -float("inf")


class ClientCopy(NamedTuple):
    version: int
    digest: str
    hashes: EntryHashes | None  # For a client that takes patches.


def token(copies: Iterable[ClientCopy | None]) -> str:
    return ".".join([f"{each.version:x}-{each.digest}" if each else "" for each in copies])


def claims(resume: str, view_count: int) -> list[ClientCopy | None]:
    """Text that makes no sense only earns snapshots."""
    parts = resume.split(".", view_count)
    if len(parts) != view_count:
        parts = [""] * view_count
    found = map(_PART.fullmatch, parts)
    return [ClientCopy(int(part[1], 16), part[2], None) if part else None for part in found]


async def recall(digest: str) -> EntryHashes | None:
    try:
        kept = await common.call((b"GET", _key(digest)))
    except (RedisError, Overloaded):
        return None
    return EntryHashes(digest, *_decode(kept)) if kept else None


class _Keeper:
    def __init__(self) -> None:
        self._second = 0
        self._spent = 0

    def keep(self, hashes: EntryHashes) -> None:
        """Does not wait. An outline that is not kept costs a reconnecting client a snapshot."""
        now = time.monotonic()
        if int(now) != self._second:
            self._second, self._spent = int(now), 0
        if now - hashes.kept_at < RENEWED_AFTER_SECONDS or self._spent > MAX_BYTES_A_SECOND:
            return
        hashes.kept_at = now
        value = msgspec.msgpack.encode((hashes.subject, hashes.entries))
        self._spent += _BYTES_A_KEY + len(value)
        command = (b"SET", _key(hashes.digest), value, b"EX", KEPT_SECONDS)
        saving = asyncio.create_task(common.call(command))
        saving.add_done_callback(_ignore_failure)


def _ignore_failure(saving: asyncio.Future[Any]) -> None:
    if not saving.cancelled():
        saving.exception()


def _key(digest: str) -> str:
    return f"fr:resume:{digest}"


keep = _Keeper().keep
