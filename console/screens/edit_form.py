"""The forms that edit a mode or a season. A change that has effects shows them before it saves."""

from typing import Any

import msgspec

from boards.screen_kit.confirming import TwoStepForm
from scoring.editing.effects import Edit


class EditForm(TwoStepForm):
    """Its template includes `console/parts/edit_effects.html`."""

    edit: Edit[Any] | None = None

    def token_to_save(self, edit: Edit[Any]) -> str | None:
        """Returns the token to save with, or None if the page must first show the effects."""
        self.edit = edit
        if (confirmed := self.confirmed_effect) is not None:
            return confirmed
        if not edit.effects:
            return edit.token
        self.shows_effect(edit.token)
        return None

    def choices(self) -> dict[str, Any]:
        return {"wanted": msgspec.to_builtins(self.edit and self.edit.wanted)}
