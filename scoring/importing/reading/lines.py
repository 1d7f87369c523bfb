"""A file's lines, numbered, of bounded length, and as often as they are wanted."""

import io
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from leaderboard_site.http.problems import Problem

MAX_LINE_CHARACTERS = 65_536
STANDARD_INPUT = "-"

Line = tuple[int, str | None]  # Its number, and its text unless that is too long.

_UNDECODED = re.compile("[\udc80-\udcff]")
_ENCODING_ADVICE = "Save the file as UTF-8, or name its --encoding, such as cp1252 or utf-16."


class Row(NamedTuple):
    line: int
    fields: dict[str, Any] | Problem


def unreadable(detail: str) -> Problem:
    return Problem("invalid_request", detail)


def too_long() -> Problem:
    return unreadable(f"The line is longer than {MAX_LINE_CHARACTERS:,} characters.")


@contextmanager
def opened(name: str, encoding: str) -> Iterator[TextIO]:
    """A pipe is copied to a temporary file, since everything is read twice."""
    with ExitStack() as stack:
        try:
            is_piped = name == STANDARD_INPUT
            data = sys.stdin.buffer if is_piped else stack.enter_context(Path(name).open("rb"))
            if is_piped or not data.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(data, copy)
                data = copy
            text = io.TextIOWrapper(data, encoding, errors="surrogateescape")
        except OSError as error:
            raise unreadable(f"Cannot read {name}: {error.strerror}.") from None
        except LookupError:
            raise unreadable(f"There is no encoding {encoding}. {_ENCODING_ADVICE}") from None
        yield stack.enter_context(text)


def numbered(file: TextIO) -> Iterator[Line]:
    file.seek(0)
    number = 0
    try:
        while line := file.readline(MAX_LINE_CHARACTERS + 1):
            number += 1
            if not line.isascii():
                if _UNDECODED.search(line):
                    detail = f"Line {number} is not {file.encoding} text. {_ENCODING_ADVICE}"
                    raise unreadable(detail)
                if len(line) <= MAX_LINE_CHARACTERS:
                    line = line.removeprefix("\ufeff")
            if len(line) <= MAX_LINE_CHARACTERS or line.endswith("\n"):
                yield number, line
                continue
            while line and not line.endswith("\n"):
                line = file.readline(MAX_LINE_CHARACTERS)
            yield number, None
    except UnicodeError:
        raise unreadable(f"The file is not {file.encoding} text. {_ENCODING_ADVICE}") from None
