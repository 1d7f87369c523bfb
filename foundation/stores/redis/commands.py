"""Commands as plain tuples, which hiredis can pack as they are."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import hiredis

Argument = bytes | str | int
Command = tuple[Argument, ...]

pack: Any = hiredis.pack_command

# The source of every `Script`, by its digest.
script_sources: dict[Argument, bytes] = {}


def key_of(command: Command) -> Any:
    return command[3 if command[0] in (b"EVALSHA", b"EVAL") else 1]


def without_errors(replies: list[Any]) -> list[Any]:
    if any(issubclass(kind, Exception) for kind in set(map(type, replies))):
        raise next(reply for reply in replies if isinstance(reply, Exception))
    return replies


def with_source(command: Command) -> Command:
    """The same command for a server that may not know its script. EVAL also loads the script."""
    if command[0] == b"EVALSHA":
        return (b"EVAL", script_sources[command[1]], *command[2:])
    return command


def info_fields(report: bytes) -> dict[str, str]:
    lines = report.decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def is_replica(report: bytes) -> bool:
    return b"\nrole:slave" in report


def in_parts(items: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Splits items into lists short enough that a command on one does not block Redis for long."""
    remaining = iter(items)
    while part := list(islice(remaining, 1_000)):
        yield part
