"""Form fields for an ID or a score that a person types, or pastes from another page."""

import re
from collections.abc import Callable
from typing import Any

from django import forms

from boards import names
from boards.definition.display import NumberFormat
from boards.models import Game, Player
from boards.ranking import scores
from foundation.http.problems import Problem

# White space, and the invisible characters that come along with text that is copied.
_PADDING = re.compile(r"^[\s\u200b\ufeff]+|[\s\u200b\ufeff]+$")
_MAX_TYPED_LENGTH = 1_000

_WHOLE = r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)"
_FRACTION = r"(?:\.(?P<fraction>[0-9]+))?"
_NUMBER = re.compile(rf"[+-]?{_WHOLE}{_FRACTION}")
_TIME_STYLES = {
    "time": re.compile(rf"(?:(?P<h>{_WHOLE}):)?(?P<m>[0-9]+):(?P<s>[0-5][0-9]){_FRACTION}"),
    "duration": re.compile(
        rf"(?:(?P<d>{_WHOLE})d *)?(?:(?P<h>[0-9]+)h *)?(?:(?P<m>[0-9]+)m *)?"
        rf"(?P<s>[0-9]+){_FRACTION}s"
    ),
}
_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}


class TypedIdField(forms.CharField):
    """Drops the spaces around an ID, unless `is_known` finds something with it exactly as typed.

    `is_known` may read the cleaned values of the form's earlier fields.
    """

    def __init__(self, is_known: Callable[[str], bool], **options: Any) -> None:
        super().__init__(strip=False, **options)
        self._is_known = is_known

    def to_python(self, value: Any) -> str:
        typed = super().to_python(value) or ""
        if len(typed) > _MAX_TYPED_LENGTH:
            raise forms.ValidationError(f"An ID has at most {names.MAX_ID_BYTES} bytes.")
        bare = _PADDING.sub("", typed)
        if not _is_storable(bare):
            raise forms.ValidationError("An ID cannot hold a control character, such as a tab.")
        return typed if typed != bare and _is_storable(typed) and self._is_known(typed) else bare


def has_player(game: Game | None, player_id: str) -> bool:
    return game is not None and Player.objects.filter(game=game, external_id=player_id).exists()


class TypedScoreField(forms.CharField):
    """Takes a score as pages print it, and gives it as the API takes it: 1,000 becomes "1000".

    `shown_as` gives the mode's `display.score`, so that $1,000 or 1:23.456 is understood too. It
    may read the cleaned values of the form's earlier fields.
    """

    def __init__(self, shown_as: Callable[[], NumberFormat] = NumberFormat, **options: Any) -> None:
        super().__init__(max_length=_MAX_TYPED_LENGTH, **options)
        self._shown_as = shown_as

    def to_python(self, value: Any) -> str:
        if not (typed := super().to_python(value)):
            return ""
        try:
            if len(typed) <= _MAX_TYPED_LENGTH:
                typed = _without_format(typed, self._shown_as())
            return f"{scores.normalized(scores.parse('score', typed)):f}"
        except Problem:
            raise forms.ValidationError(
                "Enter a number of up to 19 digits, such as 1,000 or 61.5. Decimals follow a point."
            ) from None


def _is_storable(text: str) -> bool:
    try:
        names.plain("id", text)
    except Problem:
        return False
    return True


def _without_format(typed: str, shown: NumberFormat) -> str:
    """The reverse of `formats.score`. Text that it would not have written is left as it is."""
    sign = "-" if typed.startswith("-") else ""
    text = typed.removeprefix("-")
    # An affix with a digit in it could not be told from the digits of a plain number.
    if not _NUMBER.fullmatch(text):
        text = text.removeprefix(shown.prefix.strip()).removesuffix(shown.suffix.strip()).strip()
    if _NUMBER.fullmatch(text):
        return sign + text.replace(",", "")
    if not (shown.style in _TIME_STYLES and (found := _TIME_STYLES[shown.style].fullmatch(text))):
        return typed
    parts = found.groupdict("")
    seconds = sum(
        int(parts.get(unit, "").replace(",", "") or 0) * size for unit, size in _SECONDS_IN.items()
    )
    return f"{sign}{seconds}.{parts['fraction']}{'e3' if shown.unit == 'milliseconds' else ''}"
