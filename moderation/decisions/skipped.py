"""Which decisions have left a sealed season alone: those after the last that it has taken in."""

from typing import Any

from django.db.models import Max

from boards.models import Season
from leaderboard_site.stores.postgres import Statements
from moderation.models import Decision, LastDecisionTakenIn

sql = Statements(__file__)

SQL_PIECES = {
    name: sql.text(name).decode()
    for name in ("last_taken_in", "is_on_event_of_season", "is_against_player", "corrected_final")
}


def on_sealed(season: Season, **_: Any) -> None:
    note_taken_in(season, last_decision_id())


def players_of(season: Season) -> list[int]:
    """The row IDs of those whom these decisions are about."""
    return [row[0] for row in sql("players", season=season.id, game=season.mode.game_id)]


def last_decision_id() -> int:
    return Decision.objects.aggregate(last=Max("id"))["last"] or 0


def note_taken_in(season: Season, decision_id: int) -> None:
    LastDecisionTakenIn.objects.update_or_create(
        season_id=season.id, defaults={"decision_id": decision_id}
    )
