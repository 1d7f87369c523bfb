"""Carrying decisions into the final seasons that they have not reached.

A manager's revision takes in the decisions made since the season was sealed. A ban with
`correctFinal` on a player of many seasons leaves a `FinalRecount` for each that it had no room for.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime
from itertools import islice

from django.db import transaction

from boards import audit, locks
from boards.models import Player, Season
from foundation.http.problems import Problem
from scoring.correcting import corrections
from scoring.correcting.corrections import Correction
from scoring.models import FinalRecount
from scoring.review import skipped

PLAYERS_PER_TRANSACTION = 200


def take_in_decisions(season: Season, limit: int | None = None) -> int:
    """Recount at most `limit` of the players decided on, and say how many remain.

    Live scores pass between its transactions. If it is interrupted, it can be run again.
    """
    with transaction.atomic():
        # These locks wait for any decision that is under way. A decision on a player of many modes
        # may hold only the first lock.
        locks.keep_seasons_unsealed(season.mode.game_id)
        locks.correct_modes([season.mode_id])
        last_id = skipped.last_decision_id()
        transaction.set_rollback(True)  # This frees the locks inside a preview's transaction too.
    players = skipped.players_of(season)
    taken = players[:limit]
    for first in range(0, len(taken), PLAYERS_PER_TRANSACTION):
        _recount([season], taken[first : first + PLAYERS_PER_TRANSACTION], audit.SCHEDULE, "")
    if taken == players:
        skipped.note_taken_in(season, last_id)
    return len(players) - len(taken)


@transaction.atomic
def take_next_part(player: int) -> bool:
    """Recount a player in some of the seasons that are owed it. Says whether there were any.

    A season that is being finalized or repaired is passed over, and stays owed.
    """
    owed = FinalRecount.objects.filter(player_id=player).select_related("season", "decision")
    is_free = (each for each in owed.order_by("id") if _try_claim(each.season))
    most = min(corrections.SEASONS_AT_ONCE, corrections.MODES_AT_ONCE)
    if not (part := list(islice(is_free, most))):
        return False
    decision = part[-1].decision
    seasons = [each.season for each in part]
    locks.correct_modes({season.mode_id for season in seasons})
    # A ban that is being taken now may hold none of these modes. Wait for it, or it would work out
    # its `SkippedChange` rows from standings that are about to change.
    Player.objects.select_for_update().get(id=player)
    _recount(seasons, [player], audit.Actor(decision.actor), f"Corrected by {decision}")
    return True


def _try_claim(season: Season) -> bool:
    try:
        corrections.claim_for_revision(season.id, season.slug)
    except Problem:
        return False
    return True


@transaction.atomic
def _recount(
    seasons: Collection[Season], players: Collection[int], actor: audit.Actor, reason: str
) -> None:
    sealed = defaultdict(set)
    for season in seasons:
        sealed[season.mode_id].add(season.slug)
    correction = Correction(sealed, datetime.now(UTC))
    # Delete the owed recounts first, since this recount may miss a ban that commits later.
    FinalRecount.objects.filter(season__in=seasons, player_id__in=players).delete()
    in_each_mode = dict.fromkeys(sealed, players)
    correction.recount(in_each_mode, sealed=sealed, bans_reach_sealed=True, may_reject=True)
    skipped.forget_changes(seasons, players)
    correction.owe_revisions(actor, reason)
