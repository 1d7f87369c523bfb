"""Each process writes straight to its own log file, so a stalled `up` never blocks it."""

import json
import os
from contextlib import suppress
from pathlib import Path

from operations.local.data_dir import DataDir

MAX_LOG_BYTES = 5 * 1024 * 1024
TAIL_LINES = 20


def tail(path: Path, since_byte: int = 0) -> str:
    """The log's last lines, laid out to follow an error message."""
    lines = _last_bytes(path, 65_536, since_byte).decode(errors="replace").splitlines()
    lines = [part for line in lines for part in _readable(line).splitlines()]
    if not lines:
        return f"It wrote nothing to {path}."
    return "\n".join([f"The end of {path}:", *(f"    {line}" for line in lines[-TAIL_LINES:])])


def _readable(line: str) -> str:
    """A record in JSON as text, with its traceback on lines of its own."""
    try:
        record = json.loads(line)
        return "{time} {level} {logger}: {message}\n{exception}".format(
            **{"exception": ""} | record
        )
    except (ValueError, TypeError, KeyError):
        return line


def rotate(data: DataDir) -> None:
    """Moves the end of each overgrown log to NAME.log.1. Writers append, so they carry on."""
    for path in data.logs.glob("*.log"):
        # A full disk or a log deleted by hand must not end the supervision.
        with suppress(OSError):
            if path.stat().st_size > MAX_LOG_BYTES:
                kept = _last_bytes(path, MAX_LOG_BYTES)
                os.truncate(path, 0)
                path.with_suffix(".log.1").write_bytes(kept)


def _last_bytes(path: Path, count: int, since_byte: int = 0) -> bytes:
    try:
        with path.open("rb") as log:
            size = log.seek(0, os.SEEK_END)
            log.seek(max(size - count, since_byte if since_byte <= size else 0))
            return log.read(count)
    except FileNotFoundError:
        return b""
