"""One transaction of the writer of one mode or several: inbox items in, standings out."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime
from functools import partial
from typing import NamedTuple

from boards.policies.aggregate import ScoreOverflow
from boards.ranking.ordering import Identity
from boards.rules.rulebook import CLOSED, REVIEW, Rulebook, rulebook_cache
from foundation.stores.postgres import Statements, as_json
from scoring.applying import checks, counting, team_limits
from scoring.applying.holds import add_holds
from scoring.applying.league_reruns import owe_reruns
from scoring.applying.mode_standings import ModeStandings, PlayerDetails, Records, Saved
from scoring.applying.player_standings import PlayerStandings
from scoring.applying.recount import Recount, recount_all
from scoring.event_log import statuses
from scoring.event_log.statuses import UNDER_REVIEW, VERIFIED, Status
from scoring.indexing import outbox
from scoring.models import PreviousScores

sql = Statements(__file__)


class TakenItem(NamedTuple):
    id: int
    mode: int
    player: int
    due_at: datetime
    is_awaited: bool
    recount: bool
    player_id: str | None
    visibility: str
    country: str | None
    name: str | None
    is_banned: bool
    # The rest is empty for an item that only asks for a look at the player.
    event: int
    event_id: str
    columns: list[int]
    achieved_at: datetime
    seasons: list[str]
    scope: str | None
    metadata: str | None
    team_id: str | None
    outcome: str | None
    is_barred: bool  # Achieved during a ban.

    @property
    def is_due(self) -> bool:
        """Whether its event is still for this item to count, and no moderator got there first."""
        return bool(self.event) and self.outcome == (None if self.id == self.event else VERIFIED)

    def player_details(self) -> PlayerDetails:
        identity = Identity.of(
            self.player, self.player_id, self.visibility, self.country, self.name
        )
        return PlayerDetails(identity, self.is_banned or self.player_id is None, self.due_at)


class Applied(NamedTuple):
    item_count: int
    records: Records


def apply_items(mode_ids: list[int], limit: int) -> Applied:
    """Apply the oldest items of each mode. The caller is their writer, inside a transaction."""
    items = sorted(map(TakenItem._make, sql("take", modes=as_json(mode_ids), limit=limit)))
    by_mode = defaultdict(list)
    for item in items:
        by_mode[item.mode].append(item)
    rulebooks = rulebook_cache.current(list(by_mode)) if items else []
    if not rulebooks:  # The items of a deleted mode are dropped.
        return Applied(len(items), [])
    batches = [_Batch(rulebook, by_mode[rulebook.mode_id]) for rulebook in rulebooks]
    due_at = min(item.due_at for item in items)
    saved = team_limits.fitting(rulebooks, partial(_count_and_save, batches, due_at))
    outbox.carry_acceptance_times(
        saved.records, [item.due_at for each in batches for item in each.events]
    )
    if counted := [pair for batch in batches for pair in batch.events_by_season().items()]:
        sql("count_events", seasons=as_json(counted))
    _raise_archives(batches)
    for batch in batches:
        batch.owe_reruns()
    return Applied(len(items), saved.records)


def _count_and_save(batches: list["_Batch"], due_at: datetime, watched: Collection[str]) -> Saved:
    ModeStandings.load_all([batch.open_standings() for batch in batches])
    if recounts := [each for batch in batches if (each := batch.count(watched)).player_details]:
        recount_all(recounts)
    return ModeStandings.save_all(
        [(batch.standings, batch.player_details) for batch in batches], due_at
    )


class _Batch:
    """One mode's items."""

    def __init__(self, rulebook: Rulebook, items: list[TakenItem]) -> None:
        self._rulebook, self._items = rulebook, items
        self.player_details = {item.player: item.player_details() for item in reversed(items)}
        self.events = _screen(rulebook, [item for item in items if item.is_due])
        self.redrawn = {item.player for item in items if not item.event}

    def open_standings(self) -> ModeStandings:
        wanted = {(item.player, slug) for item in self.events for slug in item.seasons}
        self.standings = ModeStandings(self._rulebook, wanted, whole=self.redrawn, loads=False)
        return self.standings

    def count(self, watched: Collection[str]) -> Recount:
        """Adds the events to the standings, and gives the players who must be counted afresh."""
        player_details = self.player_details
        watch = team_limits.Watch(self._rulebook, watched, player_details) if watched else None
        recounted = {
            item.player: player_details[item.player]
            for item in self._items
            if item.recount or item.player_id is None
        }
        # An excluded player's events are counted by the recount that ends the exclusion.
        _count(
            self.standings,
            [
                each
                for each in self.events
                if not (each.is_barred or player_details[each.player].is_excluded)
            ],
            watch,
        )
        return Recount(self.standings, recounted, watch=watch)

    def owe_reruns(self) -> None:
        """An event that came in time may count only after the rollover, as after a late verdict."""
        if self._rulebook.league:
            seasons = self.standings.seasons.items()
            closed = {slug for slug, each in seasons if each.recorded_state in (CLOSED, REVIEW)}
            delayed = {item.player for item in self.events if not closed.isdisjoint(item.seasons)}
            owe_reruns(
                self._rulebook, delayed | {each.player for each in self._items if each.recount}
            )

    def events_by_season(self) -> Counter[int | None]:
        seasons = self.standings.seasons
        return Counter(seasons[slug].id for item in self.events for slug in item.seasons)


def _raise_archives(batches: list[_Batch]) -> None:
    modes = [batch.standings.rulebook.mode_id for batch in batches if batch.redrawn]
    players = as_json({player for batch in batches for player in batch.redrawn})
    if modes and (archived := sql("archived_boards", modes=modes, players=players)):
        outbox.raise_versions([board_id for (board_id,) in archived])


def _screen(rulebook: Rulebook, events: list[TakenItem]) -> list[TakenItem]:
    """Hold those that fail a check, and give the rest."""
    holds = checks.failures(rulebook, [item for item in events if item.player_id is not None])
    statuses.set_outcomes(
        (
            item.event,
            rulebook.mode_id,
            Status(UNDER_REVIEW, holds[item.event].reason) if item.event in holds else None,
        )
        for item in events
        if item.event in holds or item.outcome
    )
    if not holds:
        return events
    add_holds(rulebook, holds.values())
    return [item for item in events if item.event not in holds]


def _count(
    standings: ModeStandings, events: list[TakenItem], watch: team_limits.Watch | None
) -> None:
    count = watch.count if watch else partial(counting.count, standings.rulebook)
    scopes_of = standings.rulebook.scopes.of_event
    of_event = standings.rulebook.policy.of_event
    previous, rejected = [], []
    for item in events:
        own = [standings.of(item.player, slug) for slug in item.seasons]
        if item.is_awaited:
            previous.append(
                PreviousScores(event_id=item.event, by_board=_keys(standings.rulebook, own))
            )
        event = of_event(item.columns, item.achieved_at, item.event_id, item.metadata)
        try:
            count(event, own, scopes_of(item))
        except ScoreOverflow:
            rejected.append((item.event, standings.rulebook.mode_id, statuses.OVERFLOWED))
    statuses.set_outcomes(rejected)
    if previous:
        PreviousScores.objects.bulk_create(previous)


def _keys(rulebook: Rulebook, own: list[PlayerStandings]) -> dict[str, str]:
    key_of = rulebook.ordering.sort_key
    return {
        f"{in_season.season.slug}:{scope}": key_of(aggregate.columns, aggregate.achieved_at).hex()
        for in_season in own
        for scope, aggregate in in_season.aggregates.items()
    }
