"""The dry run of an edit of a mode or a season, and its confirmation."""

from typing import Any

from boards.confirmation import Token
from foundation.http import shapes
from foundation.http.shapes import Shape
from scoring.editing.effects import Edit


class EffectAnswer(Shape):
    """One thing that the change would do to the scores, entrants or rewards that exist."""

    detail: str
    needs_confirmation: bool


def previewed(edit: Edit[Any]) -> dict[str, Any]:
    """The fields that a dry run adds to its answer."""
    effects = [EffectAnswer(effect.detail, effect.is_loss) for effect in edit.effects]
    return {"effects": effects, "confirmation": edit.token}


class _Confirmation(Shape):
    confirmation: Token | None = None


def take_confirmation(body: object) -> str | None:
    """Removes the confirmation from the body and returns it, so that only the changes are left."""
    sent = body.pop("confirmation", None) if isinstance(body, dict) else None
    return shapes.convert({"confirmation": sent}, _Confirmation).confirmation
