"""JSON in and out. Numbers never pass through a float."""

import json
import re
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


# msgspec's parser would refuse a whole batch, without naming the field, for one lone surrogate.
_decoder = json.JSONDecoder(parse_float=Decimal, parse_constant=_refuse_constant)


def decode(body: bytes) -> Any:
    try:
        return _decoder.decode(body.decode("utf-8-sig"))
    except RecursionError:
        raise Problem("invalid_request", "The JSON is nested too deeply.") from None
    except ArithmeticError:
        raise Problem("invalid_request", "The JSON holds a number out of any range.") from None
    except ValueError as error:
        raise Problem("invalid_request", f"This is not JSON in UTF-8: {error}.") from None


def convert(value: object, shape: type[Parsed], *, from_text: bool = False) -> Parsed:
    try:
        return msgspec.convert(value, shape, strict=not from_text)
    except msgspec.ValidationError as error:
        raise _explained(str(error)) from None
    except UnicodeEncodeError as error:
        raise Problem("invalid_request", f"{error.object!r} holds a lone surrogate.") from None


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
