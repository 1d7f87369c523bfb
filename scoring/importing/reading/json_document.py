"""The objects in a JSON document's list, read as a stream."""

import re
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import ijson

from foundation.http.problems import Problem
from scoring.importing.options import Fixable
from scoring.importing.reading.lines import MAX_LINE_CHARACTERS, Row, Text, unreadable

MAX_DEPTH = 100
MAX_LISTS = 20
MAX_VALUE_CHARACTERS = 16 * MAX_LINE_CHARACTERS
MAX_PARTS_IN_OBJECT = 20_000

_PART_CHARACTERS = 2_048
_DEPTH_CHANGES = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_ITEM = "item"  # In a path, ijson's word for the members of a list.

# ijson turns half of a surrogate pair into another character, or gives up on the document. So we
# replace each lone surrogate with this marker, and refuse any item that contains the marker.
_LONE_SURROGATE = f"lone-surrogate-{secrets.token_hex(8)}"
_ESCAPE = re.compile(
    r"(?P<cut_off>\\.{0,10}\Z)|\\ud[89ab]..\\ud[c-f]..|(?P<lone>\\ud[89a-f]..)|\\.", re.IGNORECASE
)
_LONGEST_ESCAPE = len(r"\ud83d\ude00")

ParserEvent = tuple[str, str, Any]  # The path to a part of the document, its kind and its value.


class ItemNumber(int):
    """An item's number in its document, as a line may hold many. It prints with its line."""

    line: int

    def __str__(self) -> str:
        return f"{self.line}, item {int(self)}"


class _Broken(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


def find_list(text: Text, chosen: str | None) -> str:
    """Returns the path to the objects that are rows, or "" if they are not in a list."""
    counts: Counter[str] = Counter()
    with suppress(_Broken):  # Reading the rows reports it.
        for _, events in _parsed(text):
            for path, kind, _ in events:
                if kind != "start_map" or not path.endswith(_ITEM):
                    continue
                *keys, last = path.split(".")
                if path == _ITEM:
                    return path
                is_outermost = last == _ITEM and _ITEM not in keys and "metadata" not in keys
                if is_outermost and len(counts) < MAX_LISTS:
                    counts[".".join(keys)] += 1
    if chosen in counts or (chosen is None and len(counts) == 1):
        return f"{chosen or next(iter(counts))}.{_ITEM}"
    if not counts:
        return ""
    raise Fixable(
        f"The JSON has lists of objects under {', '.join(map(repr, counts))}. Say which holds the "
        "scores with --json-path.",
        json_path=counts.most_common(1)[0][0],
    )


def objects_at(text: Text, list_path: str) -> Iterator[Row]:
    item, builder, depth, size = ItemNumber(0), ijson.ObjectBuilder(), 0, 0
    is_text_broken = False
    try:
        for line, events in _parsed(text):
            for path, kind, value in events:
                if not depth:
                    if path != list_path:
                        continue
                    item, builder, size = ItemNumber(item + 1), ijson.ObjectBuilder(), 0
                    item.line, is_text_broken = line, False
                depth += _DEPTH_CHANGES.get(kind, 0)
                size += 1
                if kind in ("string", "map_key"):
                    size += len(value) // 16
                    is_text_broken |= _LONE_SURROGATE in value
                if size <= MAX_PARTS_IN_OBJECT:
                    builder.event(kind, value)
                if not depth:
                    yield Row(item, _checked(builder.value, size, is_text_broken))
    except _Broken as broken:
        item = ItemNumber(item + (not depth))
        item.line = broken.line
        detail = f"The JSON is broken here ({broken.cause}), and nothing after it could be read."
        yield Row(item, unreadable(detail))


def _checked(value: object, size: int, is_text_broken: bool) -> dict[str, Any] | Problem:
    if is_text_broken:
        return unreadable("The item holds a lone surrogate, which is half of a character.")
    if size > MAX_PARTS_IN_OBJECT:
        return unreadable("The item is too large to be one score.")
    return value if isinstance(value, dict) else unreadable("The item must be a JSON object.")


def _with_lone_surrogates_marked(text: Text) -> Iterator[tuple[int, str]]:
    """An escape near the end of a piece may go on in the next, so it is held back until then."""
    line, held = 0, ""

    def marked(escape: re.Match[str]) -> str:
        nonlocal held
        if escape["cut_off"]:
            held = escape[0]
            return ""
        return _LONE_SURROGATE if escape["lone"] else escape[0]

    for line, piece in text.pieces():
        whole, held = held + piece, ""
        is_plain = not ("\\ud" in whole or "\\uD" in whole or "\\" in whole[-_LONGEST_ESCAPE:])
        yield line, whole if is_plain else _ESCAPE.sub(marked, whole)
    if held:
        yield line, _ESCAPE.sub(marked, f"{held}\n")


def _parsed(text: Text) -> Iterator[tuple[int, list[ParserEvent]]]:
    """Each line's events. Documents may follow one another, as the pages of an API's answer do."""
    events = ijson.sendable_list()
    parser = ijson.parse_coro(events, multiple_values=True)
    line = unfinished = 0
    try:
        for line, piece in _with_lone_surrogates_marked(text):
            # Parse in small parts, since every parser event carries a path as long as its depth.
            for start in range(0, len(piece), _PART_CHARACTERS):
                part = piece[start : start + _PART_CHARACTERS]
                # ijson's C parser crashes on an integer of over 4,300 digits, which fills a part.
                if len(part) == _PART_CHARACTERS and part.isdigit():
                    raise _Broken(line, "a value is too long")
                if data := (part if start or line > 1 else part.removeprefix("\ufeff")).encode():
                    parser.send(data)
                unfinished = 0 if events else unfinished + len(part)
                if unfinished > MAX_VALUE_CHARACTERS:
                    raise _Broken(line, "a value is too long")
                if events and events[-1][0].count(".") > MAX_DEPTH:
                    raise _Broken(line, "it is nested too deeply")
                yield line, events
                events.clear()
        parser.close()
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        yield line, events
        cause = error.args[0] if isinstance(error, ijson.JSONError) else "a value is unreadable"
        cause = cause.decode(errors="replace") if isinstance(cause, bytes) else str(cause)
        raise _Broken(line, cause.partition("\n")[0].rstrip(". ")) from None
    finally:
        with suppress(ijson.JSONError, ValueError, ArithmeticError):
            parser.close()
    yield line, events
