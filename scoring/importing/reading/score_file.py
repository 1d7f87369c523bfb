"""A file of scores. It is surveyed first, so that an ambiguity stops it with nothing stored."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, TextIO

from boards.rules.definition import Rules, time_zones
from leaderboard_site.http import shapes
from leaderboard_site.http.problems import Problem, invalid
from scoring.importing.reading.columns import TIEBREAKS, Columns
from scoring.importing.reading.csv_rows import CsvRows
from scoring.importing.reading.json_rows import json_rows
from scoring.importing.reading.lines import MAX_LINE_CHARACTERS, Row, numbered, unreadable
from scoring.importing.reading.numbers import Numbers
from scoring.importing.reading.options import FileOptions
from scoring.importing.reading.times import Times

_NUMBER_FIELDS = ("score", *TIEBREAKS)
_ROWS_PER_REPORT = 10_000
_DATE_ADVICE = "Pass --achieved-at with the time at which undated scores are to count."


class ScoreFile:
    def __init__(
        self, file: TextIO, rules: Rules, options: FileOptions, surveyed: Callable[[int], None]
    ) -> None:
        if options.time_zone is not None and options.time_zone not in time_zones():
            raise invalid("--time-zone", "must be an IANA name, such as UTC or Europe/Berlin")
        self._file = file
        self._columns = Columns(rules, options)
        self._is_json = _is_json_lines(file)
        self._has_one_tiebreak = len(rules.tiebreaks) == 1
        self._decimals = rules.decimals
        rows = self.rows()
        splits_at_commas = isinstance(rows, CsvRows) and rows.delimiter == ","
        expects_point = self._is_json or (splits_at_commas and rules.decimals >= 3)
        self._numbers = Numbers(options.decimal, expects_point=expects_point)
        self._times = Times(options.date_order, options.time_zone, rules.time_zone)
        self._default_time = None
        if options.achieved_at is not None:
            self._default_time = self._times.read(options.achieved_at, "--achieved-at")
        self.row_count = self._survey(rows, surveyed)
        # Whatever was not said and had to be inferred, for the user to check.
        self.notices = list(filter(None, [self._times.settle(), self._numbers.settle()]))
        if self._times.assumed_zone:
            self.notices.append(f"Times without a zone are read as {self._times.assumed_zone}.")

    def rows(self) -> Iterable[Row]:
        return (json_rows if self._is_json else CsvRows)(numbered(self._file), self._columns)

    def time_of(self, fields: dict[str, Any]) -> datetime:
        if "achievedAt" in fields:
            return self._times.read(str(fields["achievedAt"]))
        if self._default_time is None:
            raise unreadable(f"achievedAt is empty. {_DATE_ADVICE}")
        return self._default_time

    def respell(self, fields: dict[str, Any]) -> None:
        """Turn a row's numbers, lists and objects into what the API takes."""
        if isinstance(score := fields.get("score"), str):
            fields["score"] = self._numbers.read("score", score)
        if not fields.keys().isdisjoint(TIEBREAKS):
            fields["tiebreaks"] = self._gathered_tiebreaks(fields)
        elif isinstance(tiebreaks := fields.get("tiebreaks"), str):
            if self._is_one_tiebreak(tiebreaks):
                fields["tiebreaks"] = [self._numbers.read("tiebreaks", tiebreaks)]
            else:
                fields["tiebreaks"] = _json_cell("tiebreaks", tiebreaks)
        for field in ("metadata", "schemaVersion"):
            if isinstance(fields.get(field), str):
                fields[field] = _json_cell(field, fields[field])

    def _is_one_tiebreak(self, text: str) -> bool:
        return self._has_one_tiebreak and not text.startswith("[")

    def _gathered_tiebreaks(self, fields: dict[str, Any]) -> list[object]:
        if "tiebreaks" in fields:
            raise invalid("tiebreaks", "is given twice: as a list, and as separate columns")
        values = [fields.pop(field, None) for field in TIEBREAKS]
        while values[-1] is None:
            values.pop()
        return [
            self._numbers.read(field, value) if isinstance(value, str) else value
            for field, value in zip(TIEBREAKS, values, strict=False)
        ]

    def _survey(self, rows: Iterable[Row], surveyed: Callable[[int], None]) -> int:
        row_count = dated_count = readable_count = 0
        for line, fields in rows:
            row_count += 1
            if not row_count % _ROWS_PER_REPORT:
                surveyed(row_count)
            if isinstance(fields, Problem):
                continue
            readable_count += 1
            for field, value in fields.items():
                if field == "achievedAt":
                    dated_count += 1
                    self._times.observe(line, str(value))
                elif isinstance(value, str) and (
                    field in _NUMBER_FIELDS
                    or (field == "tiebreaks" and self._is_one_tiebreak(value))
                ):
                    decimals = self._decimals if field == "score" else 0
                    self._numbers.observe(line, field, value, decimals)
        if readable_count and not dated_count and self._default_time is None:
            raise unreadable(f"No row has an achievedAt. {_DATE_ADVICE}")
        return row_count


def _is_json_lines(file: TextIO) -> bool:
    texts = (text.strip() for _, text in numbered(file) if text)
    if (first := next(filter(None, texts), None)) is None:
        limit = f"{MAX_LINE_CHARACTERS:,} characters"
        raise unreadable(f"The file is empty, or has no line shorter than {limit}.")
    if first in ("[", "{") or first.replace(" ", "").startswith("[{"):
        raise unreadable(
            "This looks like one JSON document, and JSON Lines has one object on each line. "
            "For a list of events, `jq -c '.[]' FILE` converts it."
        )
    return first.startswith("{")


def _json_cell(field: str, text: str) -> object:
    try:
        return shapes.decode(text.encode(errors="surrogatepass"))
    except Problem:
        example = {"tiebreaks": "[12, 3]", "metadata": '{"map": "dust"}'}.get(field, "1")
        raise invalid(field, f"is {text!r}, and must be JSON, such as {example}") from None
