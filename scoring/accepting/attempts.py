"""Which events a tournament takes, and the attempts that they spend.

Attempts are read and spent under their mode's attempts lock, in the transaction that stores the
events, so the cap is exact across processes.
"""

import time
from collections.abc import Iterable, Sequence

from boards import locks
from boards.rules.rulebook import Rulebook, SeasonInfo
from foundation.http.problems import Problem
from foundation.stores.postgres import Call, Statements, as_json
from scoring.accepting.admission import Admitted, ModesBusy, Verdict

sql = Statements(__file__)

# Every mode's submits queue behind a wait for the lock. So it is short, and after one in vain the
# lock is only tried for a while.
PATIENCE_SECONDS = 0.1
IMPATIENT_SECONDS = 1.0

_impatient_until: dict[int, float] = {}  # By mode.


def tournament_of(verdict: Verdict) -> SeasonInfo | None:
    """Manual seasons do not overlap, so an event is in one at most."""
    if isinstance(verdict, Problem):
        return None
    return next((season for season in verdict.seasons if season.is_tournament), None)


def allot(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Takes the tournament from each event that it refuses, in the order sent.

    May raise `ModesBusy`.
    """
    playing = [
        (place, verdict, season)
        for place, verdict in enumerate(verdicts)
        if isinstance(verdict, Admitted) and (season := tournament_of(verdict))
    ]
    _lock({event.rulebook for _, event, _ in playing})
    asked = [
        (
            event.rulebook.game_id,
            event.submission.player_id,
            season.id,
            event.submission.id_hash,
            event.achieved_at,
        )
        for _, event, season in playing
    ]
    found = sql("entrants", asked=as_json(asked))
    known = {
        place: (season, row)
        for (place, _, season), (*row, is_erased) in zip(playing, found, strict=True)
        if not is_erased  # Such an event is stored as rejected, whatever the tournament's terms.
    }
    used: dict[tuple[int | None, str], int] = {}
    taken: set[str] = set()
    allotted = []
    for place, verdict in enumerate(verdicts):
        if isinstance(verdict, Admitted) and place in known:
            season, (is_entered, used_before, is_repeat) = known[place]
            entrant = (season.id, verdict.submission.player_id)
            if refusal := _refusal(verdict, season, is_entered, used.get(entrant, used_before)):
                verdict = _without(verdict, season) or refusal
            elif not is_repeat and verdict.submission.id_hash not in taken:
                used[entrant] = used.get(entrant, used_before) + 1
        if isinstance(verdict, Admitted):
            taken.add(verdict.submission.id_hash)
        allotted.append(verdict)
    return allotted


def closing(events: Iterable[Admitted]) -> list[Call]:
    """Spends an attempt for each of these that the statement before stores, and commits.

    They travel with that statement, so that a process which stalls holds none of its rows.
    """
    playing = [
        (event.submission.id_hash, season.id)
        for event in events
        if (season := tournament_of(event))
    ]
    return [sql.call("spend", playing=as_json(playing)), sql.call("commit")]


def _lock(rulebooks: Iterable[Rulebook]) -> None:
    for rulebook in sorted(rulebooks, key=lambda rulebook: rulebook.mode_id):
        is_patient = _impatient_until.get(rulebook.mode_id, 0) <= time.monotonic()
        if not locks.try_own_attempts(rulebook.mode_id, PATIENCE_SECONDS if is_patient else 0):
            if is_patient:
                _impatient_until[rulebook.mode_id] = time.monotonic() + IMPATIENT_SECONDS
            raise ModesBusy({(rulebook.game, rulebook.mode)})


def _refusal(event: Admitted, season: SeasonInfo, is_entered: bool, used: int) -> Problem | None:
    player, where = event.submission.player_id, f"{season.slug} of {event.rulebook}"
    if season.requires_entry and not is_entered:
        detail = f"{player} is not entered in {where}. Enter them, then send this again."
        return Problem("not_entered", detail, field="playerId")
    if season.max_attempts is not None and used >= season.max_attempts:
        detail = f"{player} has no attempts left in {where}, which allows {season.max_attempts}."
        return Problem("no_attempts_left", detail, field="playerId")
    return None


def _without(event: Admitted, season: SeasonInfo) -> Admitted | None:
    """The event in its other seasons, unless it has none or was sent for this one."""
    others = [each for each in event.seasons if each is not season]
    is_meant = event.needs_every_season or event.named_season == season.slug
    return event._replace(seasons=others) if others and not is_meant else None
