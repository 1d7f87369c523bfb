"""Adds events to a player's standings. No I/O."""

from collections.abc import Iterator, Sequence

from boards.policies.aggregate import Aggregate
from boards.rules.rulebook import Rulebook
from scoring.applying.player_standings import PlayerStandings


def count(
    rulebook: Rulebook,
    event: Aggregate,
    standings: list[PlayerStandings],
    scopes: Sequence[str],
) -> None:
    """Add an event to all of its boards or, if it raises `ScoreOverflow`, to none."""
    merged = list(_merged(rulebook, event, standings, scopes))
    for in_season, each, aggregate in merged:
        if aggregate is not event and aggregate is not in_season.aggregates[each]:  # A new total.
            aggregate.check_range()
    for in_season, each, aggregate in merged:
        in_season.aggregates[each] = aggregate
        in_season.has_new_event = True


def add_unchecked(
    rulebook: Rulebook,
    aggregate: Aggregate,
    standings: list[PlayerStandings],
    scopes: Sequence[str],
) -> None:
    """For a recount, where only the last total must be in range."""
    for in_season, each, merged in _merged(rulebook, aggregate, standings, scopes):
        in_season.aggregates[each] = merged


def _merged(
    rulebook: Rulebook,
    aggregate: Aggregate,
    standings: list[PlayerStandings],
    scopes: Sequence[str],
) -> Iterator[tuple[PlayerStandings, str, Aggregate]]:
    merge = rulebook.policy.merge
    for in_season in standings:
        for each in scopes:
            held = in_season.aggregates.get(each)
            yield in_season, each, merge(held, aggregate) if held else aggregate
