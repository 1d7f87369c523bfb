from argparse import ArgumentTypeError
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from django.core.management.base import CommandError, CommandParser

from boards import audit
from boards.rules.games import find_game
from boards.rules.rulebook import load_rulebook
from leaderboard_site.cli import FlowRankCommand
from leaderboard_site.http.problems import Problem, printable
from leaderboard_site.progress import Display
from scoring.importing.lateness import Lateness
from scoring.importing.reading.lines import opened
from scoring.importing.reading.numbers import DECIMAL_MARKS
from scoring.importing.reading.options import FileOptions
from scoring.importing.reading.score_file import ScoreFile
from scoring.importing.reading.times import DATE_ORDERS
from scoring.importing.run import Finalizing, Import, Summary

MAX_SEASONS_NAMED = 12
CHECKING = "Checking the file"


class Command(FlowRankCommand):
    help = "Import scores from CSV or JSON Lines. Running it again adds only what is missing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("game")
        parser.add_argument("mode")
        parser.add_argument("file", help="CSV or JSON Lines; - for standard input")
        past = parser.add_argument_group("past seasons").add_argument
        past("--backfill", action="store_true", help="fill and finalize those without scores")
        past(
            "--finalize",
            choices=get_args(Finalizing),
            default="auto",
            help="backfilled seasons; auto leaves open those that a refused row may belong to",
        )
        past(
            "--skip-closed-seasons",
            action="store_true",
            help="count a row in its other seasons when one is closed to it, for good",
        )
        file = parser.add_argument_group("reading the file").add_argument
        file("--achieved-at", metavar="TIME", help="for rows that have no achievedAt")
        file("--time-zone", metavar="ZONE", help="of times without one, such as Europe/Berlin")
        file("--date-order", choices=DATE_ORDERS, help="of dates such as 01/02/2024")
        file("--decimal", choices=DECIMAL_MARKS, type=_mark, help="in numbers such as 1,234")
        file("--encoding", default="utf-8", help="such as cp1252 or utf-16; else utf-8")
        file("--ignore-column", action="append", default=[], metavar="HEADING", help="repeatable")
        file(
            "--column",
            action="append",
            default=[],
            type=_renaming,
            metavar="HEADING=FIELD",
            help="the field that a column holds; repeatable",
        )

    def handle(self, *, game: str, mode: str, file: str, **options: Any) -> None:
        book = load_rulebook(find_game(game).slug, mode)
        if book is None:
            raise CommandError(f"The game {game} has no mode {mode}.")
        if options["finalize"] != "auto" and not options["backfill"]:
            raise CommandError("--finalize is for backfilled seasons. Pass --backfill as well.")
        reading = FileOptions(
            encoding=options["encoding"],
            achieved_at=options["achieved_at"],
            time_zone=options["time_zone"],
            date_order=options["date_order"],
            decimal=options["decimal"],
            ignored_columns=options["ignore_column"],
            renamed_columns=dict(options["column"]),
        )
        lateness = Lateness(options["backfill"], options["skip_closed_seasons"])
        display = _Display(self.stderr)
        with opened(file, reading.encoding) as text, display.bars:
            try:
                scores = ScoreFile(text, book.rules, reading, display.surveyed)
            except Problem as problem:
                raise CommandError(f"{problem.body().detail} Nothing was imported.") from None
            for notice in scores.notices:
                display.say(notice)
            job = Import(audit.COMMAND_LINE, book, lateness, display, lambda: datetime.now(UTC))
            try:
                summary = job.run(scores, printable(Path(file).name), options["finalize"])
            except KeyboardInterrupt:
                detail = "Interrupted. Run the same command again to finish."
                raise CommandError(detail, returncode=130) from None
        self._report(str(book), summary)

    def _report(self, mode: str, summary: Summary) -> None:
        say = self.stdout.write
        if summary.finalized:
            say(f"Finalized {_listed(summary.finalized)}.")
        if summary.unfinished:
            say(
                f"Not finalized, so that more rows can be added: {_listed(summary.unfinished)}. "
                "Run again with no row refused, or with --finalize always."
            )
        for season, obstacles in summary.obstacles.items():
            say(f"{season} is not finalized: {'; '.join(obstacles)}.")
        if summary.held:
            say(f"{summary.held} of the rows are held for review, and on no board until approved.")
        if summary.awaiting_verdict:
            say(
                f"{summary.awaiting_verdict} of the rows await external verification, and are on "
                "no board until verified."
            )
        if summary.partly_counted:
            say(
                f"{summary.partly_counted} of the rows do not count in every season that contains "
                "them: it was closed to them when they were first stored."
            )
        if summary.unknown_countries:
            say(
                f"{summary.unknown_countries} of the rows have a country that is not a two-letter "
                "ISO 3166-1 code. It was left out."
            )
        if not summary.is_shown:
            say("Redis is not answering. The scores are stored, and will show once it is back.")
        say(
            f"{mode}: {summary.accepted} accepted, {summary.duplicates} duplicates, "
            f"{summary.refused} refused"
        )
        if summary.refused:
            raise CommandError("Some rows were refused. Put them right and run the file again.")


class _Display(Display):
    def refused(self, line: int, detail: str) -> None:
        self.say(f"line {line}: {detail}")

    def surveyed(self, row_count: int) -> None:
        self.progressed(CHECKING, row_count, None)


def _mark(text: str) -> str:
    return dict(zip(".,", DECIMAL_MARKS, strict=True)).get(text, text)


def _renaming(text: str) -> tuple[str, str]:
    heading, _, field = text.rpartition("=")
    if not heading or not field:
        raise ArgumentTypeError("must be HEADING=FIELD, such as Nick=playerName")
    return heading, field


def _listed(seasons: list[str]) -> str:
    if len(seasons) <= MAX_SEASONS_NAMED:
        return ", ".join(seasons)
    return f"{len(seasons)} seasons, from {seasons[0]} to {seasons[-1]}"
