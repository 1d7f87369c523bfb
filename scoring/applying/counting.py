"""Adds events to a player's standings. No I/O."""

from collections.abc import Iterator

from boards import names
from boards.ranking import policies
from boards.ranking.policies import Aggregate
from boards.rules.rulebook import Rulebook
from scoring.applying.player_standings import PlayerStandings


def roster_of(rulebook: Rulebook, team_id: str | None) -> str | None:
    """The scope on which an event counts for its team, if the mode ranks teams."""
    return names.ROSTER_PREFIX + team_id if team_id and rulebook.rules.teams else None


def count(
    rulebook: Rulebook,
    event: Aggregate,
    standings: list[PlayerStandings],
    scope: str | None,
    team_id: str | None,
) -> None:
    """Add an event to all of its boards or, if it raises `ScoreOverflow`, to none."""
    merged = list(_merged(rulebook, event, standings, scope, team_id))
    for in_season, each, aggregate in merged:
        if aggregate is not event and aggregate is not in_season.aggregates[each]:  # A new total.
            policies.in_range(aggregate)
    for in_season, each, aggregate in merged:
        in_season.aggregates[each] = aggregate
        in_season.has_new_event = True


def add_unchecked(
    rulebook: Rulebook,
    aggregate: Aggregate,
    standings: list[PlayerStandings],
    scope: str | None,
    team_id: str | None = None,
) -> None:
    """For a recount, where only the last total must be in range."""
    for in_season, each, merged in _merged(rulebook, aggregate, standings, scope, team_id):
        in_season.aggregates[each] = merged


def _merged(
    rulebook: Rulebook,
    aggregate: Aggregate,
    standings: list[PlayerStandings],
    scope: str | None,
    team_id: str | None,
) -> Iterator[tuple[PlayerStandings, str, Aggregate]]:
    merge, ordering = policies.MERGE[rulebook.rules.policy], rulebook.ordering
    scopes: tuple[str, ...] = (names.GLOBAL, scope) if scope else (names.GLOBAL,)
    if team_id and (roster := roster_of(rulebook, team_id)):
        scopes += (roster,)
    for in_season in standings:
        for each in scopes:
            held = in_season.aggregates.get(each)
            yield in_season, each, merge(ordering, held, aggregate) if held else aggregate
