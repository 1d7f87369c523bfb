"""Works a player's standings out again from their valid events, by the same merges as ever.

The events are merged as they are read, so memory grows with a player's boards and not with their
events. Those that have been pruned count through their checkpoints.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from boards.policies.aggregate import Aggregate, ScoreOverflow
from boards.ranking.ordering import Identity
from boards.scopes.kind import EventParts
from foundation.stores.postgres import Statements, as_json
from scoring.applying import counting
from scoring.applying.mode_standings import ModeStandings, PlayerDetails
from scoring.applying.player_standings import PlayerStandings
from scoring.applying.team_limits import Watch
from scoring.event_log import statuses
from scoring.history import checkpoints
from scoring.history.checkpoints import Aggregates, Wanted

sql = Statements(__file__)

REJECTIONS_AT_ONCE = 2_000

# One player's events in one mode, merged by where they count: season IDs with spaces between them,
# and scopes.
_Merged = dict[tuple[str, tuple[str, ...]], Aggregate]


class Recount(NamedTuple):
    """Whom to count again in one mode. `standings` holds these players whole."""

    standings: ModeStandings
    player_details: Mapping[int, PlayerDetails]
    sealed: Collection[str] = ()  # Sealed seasons are left alone, but for these.
    watch: Watch | None = None  # Without one, a team's total may overflow.

    def wanted(self) -> Wanted:
        sealed, seasons = self.sealed, self.standings.seasons
        return Wanted(
            self.standings.rulebook.mode_id,
            [
                player
                for player, each in self.player_details.items()
                if sealed or not each.is_excluded
            ],
            [slug for slug, each in seasons.items() if slug in sealed or not each.is_sealed],
        )


def load_player_details(players: Collection[int], now: datetime) -> dict[int, PlayerDetails]:
    """A standing may name a player who has no row. They count as erased."""
    rows = {row[1]: row for row in sql("player_details", players=as_json(list(players)))}
    player_details = {}
    for player in players:
        is_banned, *row = rows.get(player) or (False, player, None, "", None, None)
        player_details[player] = PlayerDetails(Identity.of(*row), is_banned or row[1] is None, now)
    return player_details


def recount(
    standings: ModeStandings,
    player_details: Mapping[int, PlayerDetails],
    *,
    sealed: Collection[str] = (),
    may_reject: bool = True,
    without: Collection[int] = (),
) -> None:
    """`recount_all`, for one mode."""
    recount_all(
        [Recount(standings, player_details, sealed)], may_reject=may_reject, without=without
    )


def recount_all(
    modes: Sequence[Recount],
    *,
    bans_reach_sealed: bool = False,
    may_reject: bool = True,
    without: Collection[int] = (),
) -> None:
    """Each player's events are read once, however many modes are given.

    A ban leaves a sealed season as it found it, unless `bans_reach_sealed`. A total that overflows
    raises `ScoreOverflow` or, if `may_reject`, rejects the events that arrived too late to fit.
    `without` has the row IDs of events to leave out.
    """
    wanted = [each.wanted() for each in modes]
    merged = _merge_events(modes, wanted, without)
    pruned = checkpoints.load(wanted)
    for mode, asked in zip(modes, wanted, strict=True):
        standings, watch = (
            mode.standings,
            mode.watch or Watch(mode.standings.rulebook, (), mode.player_details),
        )
        for player, details in mode.player_details.items():
            start, events = pruned[player, asked.mode], merged[player, asked.mode]
            own = _emptied_standings(standings, player, asked.seasons, start, events)
            if details.is_excluded:
                own = {
                    slug: in_season
                    for slug, in_season in own.items()
                    if in_season.season.is_sealed and in_season.stored and not bans_reach_sealed
                }
            try:
                _count_merged(standings, own, start, events)
                if watch.follow(standings.all_of(player)):
                    raise ScoreOverflow
            except ScoreOverflow:
                if not may_reject:
                    raise
                _start_from(standings, own, start)
                alone = asked._replace(players=[player] if events else [])
                _count_one_by_one(standings, own, watch, _parameters([mode], [alone], without))
                checkpoints.doubt([player])


def _parameters(
    modes: Sequence[Recount], wanted: Sequence[Wanted], without: Collection[int]
) -> dict[str, object]:
    rulebooks = [each.standings.rulebook for each in modes]
    return {
        "wanted": checkpoints.by_player(wanted),
        "modes": [each.mode for each in wanted],
        "reading_metadata": [each.mode_id for each in rulebooks if each.scopes.reads_metadata],
        "without": as_json(list(without)),
    }


def _merge_events(
    modes: Sequence[Recount], wanted: Sequence[Wanted], without: Collection[int]
) -> dict[tuple[int, int], _Merged]:
    """By player and mode. Events that share their boards are merged once, however many those are.

    A merge keeps the metadata of one event. So each event's row ID stands in for its metadata,
    which is read only for the events that are left.
    """
    merged: dict[tuple[int, int], _Merged] = defaultdict(dict)
    if not any(each.players for each in wanted):
        return merged
    policies = {each.standings.rulebook.mode_id: each.standings.rulebook.policy for each in modes}
    scopes_of = {
        each.standings.rulebook.mode_id: each.standings.rulebook.scopes.of_event for each in modes
    }
    with sql.streamed("to_merge", **_parameters(modes, wanted, without)) as rows:
        for player, mode_id, seasons, scope, team, read, columns, at, event_id, stand_in in rows:
            scopes = scopes_of[mode_id](EventParts(scope, team, read))
            own, where = merged[player, mode_id], (seasons, scopes)
            policy = policies[mode_id]
            event = policy.of_event(columns, at, event_id, stand_in)
            own[where] = policy.merge(held, event) if (held := own.get(where)) else event
    if left := [each.metadata for own in merged.values() for each in own.values() if each.metadata]:
        metadata = dict(sql("metadata", events=as_json(left)))
        for own in merged.values():
            for where, aggregate in own.items():
                own[where] = aggregate._replace(metadata=metadata.get(aggregate.metadata))
    return merged


def _emptied_standings(
    standings: ModeStandings, player: int, seasons: list[str], start: Aggregates, events: _Merged
) -> dict[str, PlayerStandings]:
    """Of those seasons in which the player has a standing or should have."""
    touched = {in_season.season.slug for in_season in standings.all_of(player)}
    touched.update(slug for slug, _ in start)
    touched.update(slug for slugs, _ in events for slug in slugs.split())
    own = {slug: standings.of(player, slug) for slug in touched.intersection(seasons)}
    for in_season in own.values():
        in_season.aggregates.clear()
    return own


def _start_from(
    standings: ModeStandings, own: dict[str, PlayerStandings], start: Aggregates
) -> None:
    for in_season in own.values():
        in_season.aggregates.clear()
    for (slug, scope), aggregate in start.items():
        if slug in own:
            scopes = checkpoints.counts_on(scope)
            counting.add_unchecked(standings.rulebook, aggregate, [own[slug]], scopes)


def _count_merged(
    standings: ModeStandings, own: dict[str, PlayerStandings], start: Aggregates, events: _Merged
) -> None:
    _start_from(standings, own, start)
    for (seasons, scopes), aggregate in events.items():
        on = [own[slug] for slug in seasons.split() if slug in own]
        counting.add_unchecked(standings.rulebook, aggregate, on, scopes)
    for in_season in own.values():
        for aggregate in in_season.aggregates.values():
            aggregate.check_range()


def _count_one_by_one(
    standings: ModeStandings,
    own: dict[str, PlayerStandings],
    watch: Watch,
    parameters: dict[str, object],
) -> None:
    """In the order of their arrival, rejecting each event that does not fit."""
    watch.follow(own.values())
    of_event = standings.rulebook.policy.of_event
    rejected = []
    with sql.streamed("in_order", **parameters) as rows:
        for row_id, seasons, scope, team_id, columns, at, event_id, metadata in rows:
            scopes = standings.rulebook.scopes.of_event(EventParts(scope, team_id, metadata))
            on = [own[slug] for slug in seasons if slug in own]
            try:
                watch.count(of_event(columns, at, event_id, metadata), on, scopes)
            except ScoreOverflow:
                rejected.append((row_id, standings.rulebook.mode_id, statuses.OVERFLOWED))
            if len(rejected) == REJECTIONS_AT_ONCE:
                statuses.set_outcomes(rejected)
                rejected.clear()
    statuses.set_outcomes(rejected)
