"""A reward's JSON object, written as a `name: value` line for each item, or else as JSON."""

import json
import re
from typing import Any

from django import forms

from foundation.http import shapes
from foundation.http.problems import Problem

_NAME = re.compile(r"\w([\w .-]*\w)?")
# Taking 1,000 or an unclosed list for text would hand the game a reward that it cannot pay.
_MEANT_AS_JSON = re.compile(r'["\[{].*|[-+]?[\d,. ]*')


class RewardField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        widget = forms.Textarea({"rows": 2, "placeholder": "coins: 500\nbadge: Champion"})
        super().__init__(required=False, widget=widget, **options)

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if not all(map(_NAME.fullmatch, value)):
            return json.dumps(value, ensure_ascii=False)
        return "\n".join(f"{name}: {_written(item)}" for name, item in value.items())

    def clean(self, value: Any) -> dict[str, Any]:
        text = super().clean(value)
        if not text.startswith("{"):
            return _from_lines(text)
        try:
            return dict(shapes.decode(text.encode()))
        except Problem as problem:
            raise forms.ValidationError(problem.detail) from None


def _from_lines(text: str) -> dict[str, Any]:
    reward: dict[str, Any] = {}
    for line in filter(str.strip, text.split("\n")):
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not colon or not _NAME.fullmatch(name):
            raise forms.ValidationError(f"Write “{line.strip()}” as name: value, like coins: 500.")
        if name in reward:
            raise forms.ValidationError(f"{name} is listed twice.")
        try:
            reward[name] = shapes.decode(value.encode())
        except Problem:
            if _MEANT_AS_JSON.fullmatch(value):
                raise forms.ValidationError(
                    f'Give {name} a plain number such as 1000, text in "quotes", or whole JSON.'
                ) from None
            reward[name] = value
    return reward


def _written(item: object) -> str:
    """Text goes without quotes wherever it would be read back as the same text."""
    if isinstance(item, str) and item.isprintable():
        try:
            if _from_lines(f"name: {item}") == {"name": item}:
                return item
        except forms.ValidationError:
            pass
    return json.dumps(item, ensure_ascii=False)
