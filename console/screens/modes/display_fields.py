"""The mode form's fields for how one column, the score or a tiebreak, is written on pages."""

from typing import Any

from django import forms

_STYLES = [
    ("", "A number: 83,456"),
    ("time milliseconds", "A time, from milliseconds: 1:23.456"),
    ("time seconds", "A time, from seconds: 1:23"),
    ("duration milliseconds", "A duration, from milliseconds: 1m 23.456s"),
    ("duration seconds", "A duration, from seconds: 1m 23s"),
]
_AFFIXES = {"prefix": "Such as $", "suffix": "Such as km"}
PARTS = ("style", *_AFFIXES)


def fields(column: str, stored: dict[str, str]) -> dict[str, forms.Field]:
    style = f"{stored['style']} {stored['unit']}" if "unit" in stored else ""
    made: dict[str, forms.Field] = {
        f"{column}_style": forms.ChoiceField(
            label="Shown as", choices=_STYLES, required=False, initial=style
        )
    }
    for affix, example in _AFFIXES.items():
        made[f"{column}_{affix}"] = forms.CharField(
            label=affix.capitalize(),
            required=False,
            strip=False,
            max_length=16,
            initial=stored.get(affix, ""),
            widget=forms.TextInput({"placeholder": example}),
        )
    return made


def chosen(column: str, cleaned: dict[str, Any]) -> dict[str, str]:
    style, _, unit = cleaned[f"{column}_style"].partition(" ")
    parts = {"style": style, "unit": unit} | {
        each: cleaned[f"{column}_{each}"] for each in _AFFIXES
    }
    return {name: value for name, value in parts.items() if value}
