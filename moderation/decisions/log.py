"""Appending decisions. Each keeps what it did, which is all that undoing it needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec

from boards import audit
from foundation.stores.postgres import Statements, as_json
from moderation.decisions import skipped
from moderation.models import Decision
from scoring.event_log.statuses import Status

sql = Statements(__file__)


@dataclass(frozen=True)
class Ruling:
    """Who decides, why and when."""

    actor: audit.Actor
    game_id: int
    game_secret: bytes
    reason: str
    now: datetime
    correct_final: bool = False
    bulk_id: int | None = None
    # Whether busy players may be recounted later: see `scoring.correcting.postponed`.
    may_postpone: bool = False
    # Whether a decision on an event leaves open a case that has a report or a would-be winner.
    leaves_reports_open: bool = False


class Effect(msgspec.Struct, omit_defaults=True):
    # An event's outcome, which is None while it counts.
    before: Status | None = None
    after: Status | None = None
    # A correction's new event, and its score as text.
    replacement: int | None = None
    score: str | None = None
    tiebreaks: list[int] = []
    # The bans that were made or lifted: row ID, and the end that each had.
    exclusions: list[tuple[int, datetime | None]] = []
    until: datetime | None = None
    closed_cases: list[int] = []
    correct_final: bool = False
    skipped_final_boards: list[str] = []
    leaves_reports_open: bool = False


class Draft(msgspec.Struct):
    action: str
    case: int
    player: int
    effect: Effect
    event: int | None = None
    undoes: int | None = None


def effect_of(decision: Decision) -> Effect:
    return msgspec.convert(decision.effect, Effect)


def append(ruling: Ruling, drafts: Sequence[Draft]) -> list[int]:
    """Gives their row IDs, in order."""
    rows = sql(
        "append",
        drafts=as_json(drafts),
        game=ruling.game_id,
        bulk=ruling.bulk_id,
        actor=ruling.actor,
        reason=ruling.reason,
        now=ruling.now,
    )
    decision_ids = sorted(row[0] for row in rows)
    skipped.note_changes(decision_ids)
    return decision_ids
