"""Two versions of a value as `key: old → new` lines, in TOML's spelling."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import zip_longest

import msgspec
from msgspec import Struct
from msgspec.structs import FieldInfo

from scoring.editing.manifest.faults import key_of


def settings(new: Struct) -> list[str]:
    """Lists the settings of a new table, leaving out those that have their default values."""
    return [f"{name} = {shown(value)}" for name, value in _chosen(new).items()]


def changes(old: object, new: object, key: str = "") -> Iterator[str]:
    if old == new:
        return
    if isinstance(old, Struct) and isinstance(new, Struct):
        for field in msgspec.structs.fields(new):
            before, after = getattr(old, field.name), getattr(new, field.name)
            own = key_of(key, field.encode_name)
            if before != after and after == _default(field):
                yield f"{own}: {shown(before)} → {shown(after)} (the default)"
            else:
                yield from changes(before, after, own)
    elif isinstance(old, list) and isinstance(new, list) and isinstance((old + new)[0], Struct):
        for place, (before, after) in enumerate(zip_longest(old, new)):
            yield from changes(before, after, f"{key}[{place}]")
    else:
        yield f"{key}: {shown(old)} → {shown(new)}"


def shown(value: object) -> str:
    if value is None:
        return "none"
    if isinstance(value, Struct):
        return shown(_chosen(value))
    if isinstance(value, dict):
        pairs = ", ".join(f"{key_of('', name)} = {shown(item)}" for name, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(shown, value))}]"
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    return json.dumps(value, ensure_ascii=False)


def _chosen(table: Struct) -> dict[str, object]:
    values = ((field, getattr(table, field.name)) for field in msgspec.structs.fields(table))
    return {field.encode_name: value for field, value in values if value != _default(field)}


def _default(field: FieldInfo) -> object:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
