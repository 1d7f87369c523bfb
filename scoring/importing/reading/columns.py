"""Which of an event's fields a heading stands for."""

import re
from collections.abc import Sequence

import msgspec

from boards.rules.definition import Rules
from scoring.accepting.submission import ScoreEvent
from scoring.importing.reading.lines import unreadable
from scoring.importing.reading.options import FileOptions

IGNORED = ""
TIEBREAKS = ("tiebreak1", "tiebreak2", "tiebreak3", "tiebreak4")
FIELDS = (*(field.encode_name for field in msgspec.structs.fields(ScoreEvent)), *TIEBREAKS)

_OTHER_NAMES = {
    "eventId": ["event"],
    "playerId": ["player", "userid"],
    "score": ["points"],
    "achievedAt": ["achieved", "date", "datetime", "timestamp"],
    "playerName": ["name", "displayname"],
    "country": ["countrycode"],
    "seasonId": ["season"],
    "scopeId": ["scope"],
    "teamId": ["team"],
    "producerId": ["producer"],
    "modeId": ["mode"],
    "gameId": ["game"],
    IGNORED: ["rank", "playerref"],  # An export has these, and they follow from the rest.
}


def _bare(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold() or heading.strip()


class Columns:
    def __init__(self, rules: Rules, options: FileOptions) -> None:
        fields = {name: field for field, names in _OTHER_NAMES.items() for name in names}
        for tiebreak, field in zip(rules.tiebreaks, TIEBREAKS, strict=False):
            fields[_bare(tiebreak.name)] = field
        fields |= {_bare(field): field for field in FIELDS}
        chosen = {_bare(heading): IGNORED for heading in options.ignored_columns}
        for heading, field in options.renamed_columns.items():
            if _bare(field) not in fields:
                raise unreadable(f"--column names {field}, which is none of {', '.join(FIELDS)}.")
            chosen[_bare(heading)] = fields[_bare(field)]
        self._fields = fields | chosen

    def field(self, heading: str, place: int) -> str | None:
        """A column with no heading goes by its number."""
        return self._fields.get(_bare(heading) or str(place + 1))

    def fields(self, headings: Sequence[str]) -> list[str | None]:
        """A field for each heading, or None for a blank one. Refuses what it cannot place."""
        fields = [self.field(heading, place) for place, heading in enumerate(headings)]
        for place, (heading, field) in enumerate(zip(headings, fields, strict=True)):
            if field is None and heading.strip():
                raise unreadable(
                    f"The column {heading!r} is not a field of an event. Pass --ignore-column "
                    f"{heading!r}, or say which it is with --column {heading + '=FIELD'!r}."
                )
            if field and field in fields[:place]:
                raise unreadable(
                    f"The columns {headings[fields.index(field)]!r} and {heading!r} both stand "
                    f"for {field}. Remove one, or pass --ignore-column or --column for it."
                )
        return fields
