"""A batch's body, parsed a little at a time so that other requests get through in between."""

import time
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Raw

from boards.access.authentication import Caller
from foundation.http import shapes
from foundation.http.problems import Problem, ProblemBody, printable
from foundation.http.shapes import Shape
from foundation.stores.fairness import take_turn
from scoring.accepting.submission import Submission, parse

MAX_EVENTS = 1000
STEP_SECONDS = 0.003
# msgspec refuses a whole body for one lone surrogate. So while msgspec splits a batch into items,
# these bytes replace the start of each surrogate's escape. No UTF-8 text can contain 0xff.
_HIDDEN = b"\\/\xff"


class Batch(Shape):
    # Each item is parsed separately, so that a bad item does not fail the others.
    events: Annotated[
        list[Any],
        Meta(
            extra_json_schema={
                "items": {"$ref": "#/components/schemas/ScoreEvent"},
                "maxItems": MAX_EVENTS,
            }
        ),
    ]


# This takes one item more than a batch may have. Unlike a list, it skips any further items without
# making an object of each, so a huge batch is cheap to refuse.
_FirstItems = msgspec.defstruct(
    "_FirstItems", [(f"item{n}", Raw, Raw()) for n in range(MAX_EVENTS + 1)], array_like=True
)


class _UnparsedBatch(Shape):
    events: _FirstItems  # type: ignore[valid-type]


class Refused(NamedTuple):
    event_id: str | None
    error: ProblemBody


async def parse_batch(body: bytes, sender: Caller, is_awaited: bool) -> list[Submission | Refused]:
    step_ends = time.monotonic() + STEP_SECONDS
    parsed: list[Submission | Refused] = []
    for sent in _items(body):
        if time.monotonic() > step_ends:
            await take_turn()
            step_ends = time.monotonic() + STEP_SECONDS
        try:
            if isinstance(sent, bytes):
                sent = shapes.decode(sent)
            parsed.append(parse(sent, sender, is_awaited=is_awaited))
        except Problem as problem:
            event_id = sent.get("eventId") if isinstance(sent, dict) else None
            shown = printable(str(event_id)) if type(event_id) in (str, int) else None
            parsed.append(Refused(shown, problem.body()))
    return parsed


def _items(body: bytes) -> Sequence[object]:
    """The items are left as JSON text if the body has too many values to parse at once."""
    if shapes.has_too_many_values(body):
        hidden = body.replace(rb"\ud", _HIDDEN + b"d").replace(rb"\uD", _HIDDEN + b"D")
        first = msgspec.structs.astuple(shapes.decode_envelope(hidden, _UnparsedBatch).events)
        items = [bytes(item).replace(_HIDDEN, rb"\u") for item in first if len(item)]
    else:
        items = shapes.convert(shapes.decode(body), Batch).events
    if len(items) > MAX_EVENTS:
        detail = f"A batch holds at most {MAX_EVENTS} events. Send it in parts."
        raise Problem("too_large", detail, field="events")
    return items
