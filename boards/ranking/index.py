"""Where a board's ranking index lives in Redis. All of its keys share one hash tag.

    fr:{board}:meta          hash: layout, version, count, and the marks below
    fr:{board}:LAYOUT:z      sorted set of members, every score 0
    fr:{board}:LAYOUT:N      bucket N: hash of player ID -> sort key, and a sentinel field

Marks in `meta`:

    dirty   a write began and did not end
    run     the runs of Redis and of PostgreSQL in which the two were last found equal
    floor   a version that readers were given from PostgreSQL; nothing older may be served

A rebuild fills a new layout beside the live one, with its own `fr:{board}:LAYOUT:meta`.
"""

import secrets
from collections.abc import Iterator
from zlib import crc32

# Redis keeps a hash of up to 512 fields as a compact list, which saves 58 bytes an entry.
# Such a list is searched from end to end, so buckets are kept well below that.
ENTRIES_PER_NEW_BUCKET = 40
MAX_ENTRIES_PER_BUCKET = 160
SENTINEL = b""


def key_prefix(mode_uid: str, season: str, scope: str) -> bytes:
    return f"fr:{{{mode_uid}:{season}:{scope}}}:".encode()


def meta_key(prefix: bytes) -> bytes:
    return prefix + b"meta"


class Layout:
    """One generation of an index. Its name, such as `9f3a61c2.20834`, ends in its bucket count."""

    def __init__(self, prefix: bytes, name: bytes) -> None:
        self.name = name
        self.bucket_count = int(name.partition(b".")[2])
        self._start = b"%b%b:" % (prefix, name)
        self.members_key = self._start + b"z"
        self.building_meta_key = self._start + b"meta"

    @classmethod
    def new(cls, prefix: bytes, player_count: int) -> "Layout":
        bucket_count = 1 + player_count // ENTRIES_PER_NEW_BUCKET
        return cls(prefix, f"{secrets.token_hex(4)}.{bucket_count}".encode())

    @classmethod
    def unknown(cls, prefix: bytes) -> "Layout":
        """A first guess, to which every script answers with the real layout."""
        return cls(prefix, b"unknown.1")

    def bucket_key(self, player_id: bytes) -> bytes:
        return b"%b%d" % (self._start, crc32(player_id) % self.bucket_count)

    def numbered_bucket_key(self, bucket: int) -> bytes:
        return b"%b%d" % (self._start, bucket)

    def bucket_keys(self) -> Iterator[bytes]:
        return map(self.numbered_bucket_key, range(self.bucket_count))

    def is_crowded(self, player_count: int) -> bool:
        return player_count > self.bucket_count * MAX_ENTRIES_PER_BUCKET
