"""Commands as tuples, which hiredis packs three times as fast as redis-py's pipeline does."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import hiredis
from redis.crc import key_slot

Argument = bytes | str | int
Command = tuple[Argument, ...]

pack: Any = hiredis.pack_command

# The source of every `Script`, by its digest.
script_sources: dict[Argument, bytes] = {}


def slot_of(command: Command) -> int:
    key = command[3 if command[0] == b"EVALSHA" else 1]
    return key_slot(key if isinstance(key, bytes) else str(key).encode())


def without_errors(replies: list[Any]) -> list[Any]:
    """Raises the first error among them."""
    if any(issubclass(kind, Exception) for kind in set(map(type, replies))):
        raise next(reply for reply in replies if isinstance(reply, Exception))
    return replies


def loading(commands: Sequence[Command]) -> list[Command]:
    """What loads the scripts that these call."""
    return [(b"SCRIPT", b"LOAD", script_sources[sha]) for sha in {each[1] for each in commands}]


def info_fields(report: bytes) -> dict[str, str]:
    lines = report.decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def is_replica(report: bytes) -> bool:
    return b"\nrole:slave" in report


def in_parts(items: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Lists short enough that Redis, working on one, keeps nobody waiting long."""
    remaining = iter(items)
    while part := list(islice(remaining, 1_000)):
        yield part
