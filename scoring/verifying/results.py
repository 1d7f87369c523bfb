"""Holds every revision of a board's final results against the checksum made with it."""

from boards.definition.rules import Rules
from boards.models import FinalBoard, FinalEntry, Season
from boards.results.export import checksum_of
from boards.rules.rulebook import Rulebook
from scoring.indexing import drift
from scoring.indexing.snapshots import Progress
from scoring.models import DriftKind
from scoring.verifying.findings import Fault, Findings

CHECKING = "Checking the final results"


def check(season: Season, findings: Findings, progress: Progress) -> None:
    """Nothing but a backup can repair them, so their drift ends when they are found sound again."""
    rules = Rulebook(season.mode, []).rules
    finals = list(FinalBoard.objects.filter(board__season=season).select_related("board"))
    for done, final in enumerate(finals):
        progress(CHECKING, done, len(finals))
        if not _is_sound(rules, final):
            findings.add(final.board.scope, Fault.CHECKSUM)
    damaged = findings.scopes(DriftKind.RESULTS)
    for board_id in {final.board_id for final in finals if final.board.scope not in damaged}:
        drift.close(board_id, DriftKind.RESULTS)


def check_latest(season: Season, findings: Findings) -> None:
    rules = Rulebook(season.mode, []).rules
    finals = FinalBoard.objects.filter(board__season=season, revision=season.revision)
    for final in finals.select_related("board"):
        if not _is_sound(rules, final):
            findings.add(final.board.scope, Fault.CHECKSUM)


def _is_sound(rules: Rules, final: FinalBoard) -> bool:
    entries = FinalEntry.objects.filter(board_id=final.board_id, revision=final.revision)
    checksum = checksum_of(rules, final.board_id, final.revision)
    return checksum == final.checksum and entries.count() == final.player_count
