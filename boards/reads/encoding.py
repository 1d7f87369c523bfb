"""An answer's JSON in parts, so that clients who are sent the same entries share one copy."""

from typing import Any

import msgspec

from foundation.http import shapes
from foundation.http.shapes import Part

_GAP = b"\0"  # JSON never holds this byte.


def in_parts(answer: Any) -> tuple[bytes, Part, bytes]:
    """What comes before its `entries`, their JSON, and what comes after."""
    entries = answer.entries
    outline = shapes.encode(msgspec.structs.replace(answer, entries=msgspec.Raw(_GAP)))
    before, _, after = outline.partition(_GAP)
    is_encoded = isinstance(entries, msgspec.Raw)
    return before, memoryview(entries) if is_encoded else shapes.encode(entries), after
