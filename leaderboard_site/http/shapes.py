"""JSON in and out. Numbers never pass through a float."""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NoReturn, TypeVar

import msgspec

from leaderboard_site.http.problems import Problem, invalid

Parsed = TypeVar("Parsed")

encode = msgspec.json.Encoder(decimal_format="number").encode


class Shape(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """A JSON object of the API: camelCase on the wire, and no field that it does not name."""


class Query(msgspec.Struct, rename="camel"):
    """The parameters of a URL. Others, such as a cache buster, are ignored."""


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _tolerant(parse: Callable[[str], object]) -> Callable[[str], object]:
    def parse_or_stand_in(text: str) -> object:
        try:
            return parse(text)
        except (ArithmeticError, ValueError):
            return _OUT_OF_RANGE

    return parse_or_stand_in


# Stands for a number that Python cannot read. It is too large for any field, metadata included.
_OUT_OF_RANGE = Decimal("9" * 5000)

# msgspec's parser would refuse a whole batch, without naming the field, for one lone surrogate.
_decoder = json.JSONDecoder(parse_float=Decimal, parse_constant=_refuse_constant)
_slow_decoder = json.JSONDecoder(
    parse_int=_tolerant(int), parse_float=_tolerant(Decimal), parse_constant=_refuse_constant
)


def decode(body: bytes) -> Any:
    try:
        text = body.decode("utf-8-sig")
        try:
            return _decoder.decode(text)
        except json.JSONDecodeError:
            raise
        except (ArithmeticError, ValueError):  # One absurd number must not fail a whole batch.
            return _slow_decoder.decode(text)
    except RecursionError:
        raise Problem("invalid_request", "The JSON is nested too deeply.") from None
    except ValueError as error:
        raise Problem("invalid_request", f"This is not JSON in UTF-8: {error}.") from None


def convert(value: object, shape: type[Parsed], *, from_text: bool = False) -> Parsed:
    try:
        return msgspec.convert(value, shape, strict=not from_text)
    except msgspec.ValidationError as error:
        raise _explained(str(error)) from None
    except UnicodeEncodeError as error:
        if field := _field_holding(error.object, value):
            raise invalid(field, "must not hold a lone surrogate") from None
        raise Problem("invalid_request", f"{error.object!r} holds a lone surrogate.") from None


def _field_holding(text: str, value: object) -> str | None:
    """The field that is named `text`, or has it anywhere in its value."""
    for field, held in value.items() if isinstance(value, dict) else ():
        pending = [field, held]
        while pending:
            item = pending.pop()
            if item is text:
                return str(field)
            if isinstance(item, dict):
                pending += [*item, *item.values()]
            elif isinstance(item, list):
                pending += item
    return None


_LOCATED = re.compile(r"(.*?)(?: - at `\$\.?([^`]*)`)?", re.DOTALL)
_NAMED = re.compile(r"Object (contains unknown|missing required) field `(.*)`", re.DOTALL)


def _explained(message: str) -> Problem:
    located = _LOCATED.fullmatch(message)
    assert located is not None
    complaint, path = located.groups()
    if named := _NAMED.fullmatch(complaint):
        field = f"{path}.{named[2]}" if path else named[2]
        if named[1] == "missing required":
            return invalid(field, "is required")
        return invalid(field, "is not a known field; check its spelling or leave it out")
    complaint = complaint[0].lower() + complaint[1:].replace("`", "")
    if path:
        return invalid(path, f"is not valid: {complaint}")
    return Problem("invalid_request", f"The JSON is not of the right form: {complaint}.")
