"""Where a season is on its way to the archive, and how it got there."""

import copy
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from boards.models import AuditEntry, Cause, Revision, Season
from boards.rules.rulebook import (
    ARCHIVED,
    CLOSED,
    FINALIZED,
    OPEN,
    REVIEW,
    SCHEDULED,
    STATES,
    Rulebook,
)
from boards.rules.timeline import SeasonNow
from scoring.seasons import lifecycle


class SeasonStep(NamedTuple):
    state: str
    place: str  # past, now, next or later
    at: datetime | None  # When it began or is due; None if that waits for a person.

    @property
    def coming(self) -> str:
        """The word before "in 3 days"."""
        return {OPEN: "Opens", CLOSED: "Closes", FINALIZED: "Final"}.get(
            self.state, self.state.capitalize()
        )


class StepButton(NamedTuple):
    """A transition that the season's page offers. Finalizing has a screen of its own."""

    label: str
    effect: str


TRANSITIONS = {
    OPEN: StepButton("Open now", "Its start moves to this moment, and results count from then."),
    CLOSED: StepButton(
        "Close now",
        "Its end moves to this moment. Results achieved before it count through the late window.",
    ),
    REVIEW: StepButton("Start review now", "The late window ends, and no more results count."),
    ARCHIVED: StepButton(
        "Archive now", "Its boards leave Redis, and are read from the final results."
    ),
}


def of_season(rulebook: Rulebook, season: Season, state: str) -> list[SeasonStep]:
    """Lists every state with its time. `state` follows the clock, and may be ahead of the row."""
    reviewed = audit_entries(season).filter(action=f"season.{REVIEW}")
    first_results = Revision.objects.filter(season=season, number=1)
    times = {
        REVIEW: reviewed.values_list("at", flat=True).first(),
        FINALIZED: first_results.values_list("created_at", flat=True).first(),
        season.state: season.state_since,
    }
    ahead = copy.copy(season)
    while (due_at := lifecycle.next_step_at(rulebook, ahead)) is not None:
        ahead.state, ahead.state_since = STATES[STATES.index(ahead.state) + 1], due_at
        times[ahead.state] = due_at
    times |= {SCHEDULED: None, OPEN: season.starts_at, CLOSED: season.ends_at}
    places = ["past"] * STATES.index(state) + ["now", "next"] + ["later"] * len(STATES)
    return list(map(SeasonStep, STATES, places, map(times.get, STATES)))


def interrupted_by(row: SeasonNow) -> list[str]:
    """What is keeping the season's late window open, in words."""
    if row.state != CLOSED:
        return []
    return [Cause(each.cause).label for each in row.rulebook.interruptions if each.ends_at is None]


def transition_to(season: Season, state: str) -> StepButton | None:
    if state in (OPEN, CLOSED) and season.every != "manual":
        return None
    return TRANSITIONS.get(state)


def audit_entries(season: Season) -> QuerySet[AuditEntry]:
    """The season's audit entries, without those of a deleted mode that had the same ID."""
    mode = season.mode
    entries = AuditEntry.objects.filter(game_id=mode.game_id, player=None)
    deletions = entries.filter(action="mode.delete", target=mode.slug)
    since = deletions.values_list("id", flat=True).first() or 0
    target = f"{mode.slug}:{season.slug}"
    return entries.filter(id__gt=since, action__startswith="season.", target=target)
