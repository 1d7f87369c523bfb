"""A key or a webhook's secret, on its way to the one page that shows it."""


class Secret:
    """Renders as its text, but keeps it out of `repr`: Django logs a template's whole context."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text
