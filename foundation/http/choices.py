"""The values that a field of a shape may take, for an error message to list."""

import functools
import json
import re
from collections.abc import Iterator
from enum import Enum
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

_STEP = re.compile(r"\[[^\]]*\]|[^.\[]+")


@functools.lru_cache(maxsize=256)
def choices_of(shape: Any, path: str = "") -> str | None:
    """Lists the values allowed at `path`, as in `"asc" or "desc"`. None if it is not an enum."""
    kinds = list(_alternatives(shape))
    for step in _STEP.findall(path):
        kinds = [inner for kind in kinds for inner in _inside(kind, step)]
    values: list[object] = []
    for kind in kinds:
        if get_origin(kind) is Literal:
            values += get_args(kind)
        elif isinstance(kind, type) and issubclass(kind, Enum):
            values += [member.value for member in kind]
    if not values:
        return None
    *others, last = map(json.dumps, values)
    return f"{', '.join(others)} or {last}" if others else last


def _alternatives(kind: Any) -> Iterator[Any]:
    if get_origin(kind) is Annotated:
        plain, *notes = get_args(kind)
        schemas = [getattr(note, "extra_json_schema", None) or {} for note in notes]
        listed = [value for schema in schemas for value in schema.get("enum", ())]
        yield from [Literal[*listed]] if listed else _alternatives(plain)
    elif get_origin(kind) in (Union, UnionType):
        for each in get_args(kind):
            yield from _alternatives(each)
    else:
        yield kind


def _inside(kind: Any, step: str) -> Iterator[Any]:
    if step.startswith("["):  # An item of a list, or a value of a dict.
        for item in get_args(kind):
            yield from _alternatives(item)
    elif isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        for field in msgspec.structs.fields(kind):
            if field.encode_name == step:
                yield from _alternatives(field.type)
