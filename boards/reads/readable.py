"""The API's answers, for templates."""

from decimal import Decimal
from typing import TypeVar

import msgspec

from foundation.http import shapes

Answer = TypeVar("Answer", bound=shapes.Shape)


def readable(answer: Answer) -> Answer:
    """As a client would decode it: a page's entries and decimal scores come rendered as JSON."""
    return msgspec.json.Decoder(type(answer), float_hook=Decimal).decode(shapes.encode(answer))
