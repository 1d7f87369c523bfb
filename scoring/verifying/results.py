"""Checks each revision of a board's final results against the checksum that was made with it."""

from boards.models import FinalBoard, FinalEntry, Season
from boards.results.export import checksum_of
from boards.rules.rulebook import Rulebook
from scoring.indexing import drift
from scoring.indexing.snapshots import Progress
from scoring.models import DriftKind
from scoring.verifying.findings import Fault, Findings

CHECKING = "Checking the final results"


def check(
    season: Season, findings: Findings, progress: Progress, *, latest_only: bool = False
) -> None:
    """Only a backup can repair results, so their drift is closed once all check out again."""
    rules = Rulebook(season.mode, []).rules
    finals = FinalBoard.objects.filter(board__season=season).select_related("board")
    if latest_only:
        finals = finals.filter(revision=season.revision)
    for done, final in enumerate(finals):
        progress(CHECKING, done, len(finals))
        entries = FinalEntry.objects.filter(board_id=final.board_id, revision=final.revision)
        checksum = checksum_of(rules, final.board_id, final.revision)
        if checksum != final.checksum or entries.count() != final.player_count:
            findings.add(final.board.scope, Fault.CHECKSUM)
    if not latest_only:
        damaged = findings.scopes(DriftKind.RESULTS)
        for board_id in {final.board_id for final in finals if final.board.scope not in damaged}:
            drift.close(board_id, DriftKind.RESULTS)
