"""Reads a file as numbered lines of bounded length, as many times as needed."""

import codecs
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from foundation.http.problems import Problem
from scoring.importing.options import Fixable

MAX_LINE_CHARACTERS = 65_536
STANDARD_INPUT = "-"

Line = tuple[int, str | None]  # Its number, and its text unless that is too long.

_UNDECODED = re.compile("[\udc80-\udcff]")
_ENCODING_ADVICE = "Save the file as UTF-8, or name its --encoding, such as cp1252 or utf-16."
_ARCHIVE_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PGDMP")


class Row(NamedTuple):
    line: int
    fields: dict[str, Any] | Problem


def unreadable(detail: str) -> Problem:
    return Problem("invalid_request", detail)


def too_long() -> Problem:
    return unreadable(f"The line is longer than {MAX_LINE_CHARACTERS:,} characters.")


def on_line(line: int, problem: Problem) -> Problem:
    problem.detail = f"Line {line}: {problem.detail}"
    return problem


@contextmanager
def opened(name: str) -> Iterator[int]:
    """Yields a file descriptor. A pipe is copied to a temporary file, to be read several times."""
    with ExitStack() as stack:
        try:
            is_piped = name == STANDARD_INPUT
            data = sys.stdin.buffer if is_piped else stack.enter_context(Path(name).open("rb"))
            if is_piped or not data.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(data, copy)
                copy.flush()
                data = copy
        except OSError as error:
            raise unreadable(f"Cannot read {name}: {error.strerror}.") from None
        yield data.fileno()


class Text:
    """Each pass starts at the top of the file. Passes share a descriptor, so cannot overlap."""

    def __init__(self, descriptor: int, encoding: str) -> None:
        self._descriptor = descriptor
        self._encoding = encoding

    def pieces(self) -> Iterator[tuple[int, str]]:
        """The text with its line numbers. A line that is too long comes in several pieces."""
        number = 1
        with self._opened() as file:
            try:
                while piece := file.readline(MAX_LINE_CHARACTERS + 1):
                    if not piece.isascii() and _UNDECODED.search(piece):
                        raise self._undecodable(f"Line {number}")
                    yield number, piece
                    number += piece[-1] == "\n"
            except UnicodeError:
                raise self._undecodable("The file") from None

    def lines(self) -> Iterator[Line]:
        last_number = 0
        for number, piece in self.pieces():
            if number != last_number:
                last_number = number
                is_whole = len(piece) <= MAX_LINE_CHARACTERS or piece[-1] == "\n"
                yield number, piece.removeprefix("\ufeff") if is_whole else None

    def _opened(self) -> TextIO:
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        try:
            encoding, errors = self._encoding, "surrogateescape"
            return open(self._descriptor, encoding=encoding, errors=errors, closefd=False)
        except LookupError:
            raise unreadable(f"There is no encoding {self._encoding}. {_ENCODING_ADVICE}") from None

    def _undecodable(self, subject: str) -> Problem:
        start = os.pread(self._descriptor, 5, 0)
        if start.startswith(_ARCHIVE_STARTS):
            return unreadable(
                "The file is a workbook or an archive, and not text. Save it as CSV, or unpack it."
            )
        is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return Fixable(
            f"{subject} is not {self._encoding} text. {_ENCODING_ADVICE}",
            encoding="utf-16" if is_wide else "cp1252",
        )
