"""Carrying the decisions that left a final season alone into it, for a manager's revision."""

from collections.abc import Collection
from datetime import UTC, datetime

from django.db import transaction

from boards import audit, locks
from boards.models import Player, Season
from scoring.correcting.corrections import Correction
from scoring.event_log.decisions import last_word
from scoring.models import Action
from scoring.review import skipped

PLAYERS_PER_TRANSACTION = 200


def take_in_decisions(season: Season, limit: int | None = None) -> int:
    """Recount at most `limit` of the players decided on, and say how many remain.

    Live scores pass between its transactions. If it is interrupted, it can be run again.
    """
    with transaction.atomic():
        # These wait for a decision that is under way. One on a player of many modes may hold only
        # the first.
        locks.keep_seasons_unsealed(season.mode.game_id)
        locks.correct_modes([season.mode_id])
        last_id = skipped.last_decision_id()
        transaction.set_rollback(True)  # This frees the locks inside a preview's transaction too.
    players = skipped.players_of(season)
    taken = players[:limit]
    for first in range(0, len(taken), PLAYERS_PER_TRANSACTION):
        _recount(season, taken[first : first + PLAYERS_PER_TRANSACTION])
    if taken == players:
        skipped.note_taken_in(season, last_id)
    return len(players) - len(taken)


@transaction.atomic
def _recount(season: Season, players: Collection[int]) -> None:
    correction = Correction([season.mode_id], datetime.now(UTC))
    if not correction.rulebooks:  # The mode has been deleted.
        return
    # A recount takes an erased player for a banned one, but they keep their final place.
    erased = Player.objects.filter(id__in=players, external_id=None).values_list("id", flat=True)
    staying = {player for player in erased if not _was_banned(player)}
    for group, bans_count in ((staying, False), (set(players) - staying, True)):
        if group:
            correction.recount(
                season.mode_id,
                group,
                sealed=[season.slug],
                bans_reach_sealed=bans_count,
                may_reject=True,
            )
    skipped.forget_changes(season, players)
    correction.owe_revisions(audit.SCHEDULE, "")


def _was_banned(player: int) -> bool:
    last = last_word(player)
    return last is not None and last.action == Action.BAN
