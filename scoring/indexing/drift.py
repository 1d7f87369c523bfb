"""The record of the drift that checks and rebuilds have found. Unrepaired drift is owed work."""

import logging

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from boards import locks
from boards.models import Drift, DriftKind, Season
from boards.rules.rulebook import Rulebook, SeasonInfo
from foundation.http.problems import Problem
from foundation.stores.postgres import Statements
from scoring.indexing import outbox

log = logging.getLogger(__name__)
sql = Statements(__file__)


def record(board_id: int, kind: DriftKind, entry_count: int) -> None:
    """A board has one open row for each kind of drift, with the highest count found."""
    if sql("record", board=board_id, kind=kind.value, entry_count=entry_count)[0][0]:
        log.warning("Board %s has drifted. %s.", board_id, kind.label)


def board_id_of(season: Season, scope: str) -> int:
    if board := season.boards.filter(scope=scope).first():
        return board.id
    with transaction.atomic():  # Even the board's row has been lost.
        locks.become_writer(season.mode_id)
        season.refresh_from_db()
        return outbox.open_boards([(Rulebook(season.mode, []), SeasonInfo.of(season), scope)])[0].id


def unrepaired() -> QuerySet[Drift]:
    return Drift.objects.filter(repaired_at=None)


def close(board_id: int, *kinds: DriftKind) -> None:
    unrepaired().filter(board_id=board_id, kind__in=kinds).update(repaired_at=Now())


def refuse_revision_while_damaged(season_id: int, name: str) -> None:
    """A revision copies the standings, so this also keeps recounts out until the commit."""
    if not locks.keep_job_out(locks.Job.RECOUNT, season_id) or has_damaged_standings(season_id):
        detail = f"{name} cannot be revised while its standings are being repaired. Try again soon."
        raise Problem("state_conflict", detail)


def has_damaged_standings(season_id: int) -> bool:
    return unrepaired().filter(board__season_id=season_id, kind=DriftKind.STANDING).exists()
