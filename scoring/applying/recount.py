"""Works a player's standings out again from their valid events, by the same merges as ever.

Those that have been pruned count through their checkpoints.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from functools import partial, reduce
from typing import Any

from boards import names
from boards.ranking import policies
from boards.ranking.ordering import Identity
from boards.ranking.policies import ScoreOverflow
from leaderboard_site.stores.postgres import Statements, as_json
from scoring.applying import sheets
from scoring.applying.ledger import Ledger, Person
from scoring.applying.sheets import Sheet
from scoring.applying.team_limits import Watch
from scoring.event_log import statuses
from scoring.history import checkpoints
from scoring.history.checkpoints import Tallies, Wanted

sql = Statements(__file__)


def load_people(players: Collection[int], now: datetime) -> dict[int, Person]:
    """A standing may name a player who has no row. They count as erased."""
    rows = {row[1]: row for row in sql("people", players=as_json(list(players)))}
    people = {}
    for player in players:
        is_banned, *row = rows.get(player) or (False, player, None, "", None, None)
        people[player] = Person(Identity.of(*row), is_banned or row[1] is None, now)
    return people


def recount(
    ledger: Ledger,
    people: Mapping[int, Person],
    *,
    sealed: Collection[str] = (),
    bans_reach_sealed: bool = False,
    may_reject: bool = True,
    without: Collection[int] = (),
    watch: Watch | None = None,
) -> None:
    """The ledger holds these players whole. Sealed seasons are left alone, but for those named.

    A ban leaves a sealed season as it found it, unless `bans_reach_sealed`. A total that overflows
    raises `ScoreOverflow` or, if `may_reject`, rejects the events that arrived too late to fit.
    `without` has the row IDs of events to leave out. A team's total is held only by a `watch`.
    """
    watch = watch or Watch(ledger.book, (), people)
    seasons = [
        slug for slug, each in ledger.seasons.items() if slug in sealed or not each.is_sealed
    ]
    groups: dict[int, list[Any]] = defaultdict(list)
    counting = [player for player, person in people.items() if sealed or not person.is_excluded]
    for player, *group in sql(
        "valid_events",
        mode=ledger.book.mode_id,
        players=as_json(counting),
        seasons=seasons,
        teams=bool(ledger.book.rules.teams),
        without=as_json(list(without)),
    ):
        groups[player].append(group)
    pruned = checkpoints.load([Wanted(ledger.book.mode_id, counting, seasons)])
    for player, person in people.items():
        start = pruned[player, ledger.book.mode_id]
        touched = {sheet.season.slug for sheet in ledger.sheets_of(player)}
        touched.update(slug for slug, _ in start)
        touched.update(slug for group in groups[player] for slug in group[0])
        own = {slug: ledger.sheet(player, slug) for slug in touched.intersection(seasons)}
        for sheet in own.values():
            sheet.tallies.clear()
        if person.is_excluded:
            own = {
                slug: sheet
                for slug, sheet in own.items()
                if sheet.season.is_sealed and sheet.stored and not bans_reach_sealed
            }
        try:
            _count_by_group(ledger, own, start, groups[player])
            if watch.follow(ledger.sheets_of(player)):
                raise ScoreOverflow
        except ScoreOverflow:
            if not may_reject:
                raise
            _count_one_by_one(ledger, own, start, groups[player], watch)
            checkpoints.doubt([player])


def _start_from(ledger: Ledger, own: dict[str, Sheet], start: Tallies) -> None:
    for sheet in own.values():
        sheet.tallies.clear()
    for (slug, scope), tally in start.items():
        if slug in own and scope.startswith(names.ROSTER_PREFIX):
            own[slug].tallies[scope] = tally  # Its events are in another checkpoint as well.
        elif slug in own:
            sheets.add_unchecked(ledger.book, tally, [own[slug]], scope)


def _count_by_group(
    ledger: Ledger, own: dict[str, Sheet], start: Tallies, groups: list[Any]
) -> None:
    """Events that share their boards are merged once, however many boards that is."""
    _start_from(ledger, own, start)
    book = ledger.book
    merge = partial(policies.MERGE[book.rules.policy], book.ordering)
    for seasons, scope, team_id, _, *fields in groups:
        if on := [own[slug] for slug in seasons if slug in own]:
            merged = reduce(merge, map(policies.of_event, *fields))
            sheets.add_unchecked(book, merged, on, scope, team_id)
    for sheet in own.values():
        for tally in sheet.tallies.values():
            policies.in_range(tally)


def _count_one_by_one(
    ledger: Ledger, own: dict[str, Sheet], start: Tallies, groups: list[Any], watch: Watch
) -> None:
    _start_from(ledger, own, start)
    watch.follow(own.values())
    events = sorted(
        (row_id, policies.of_event(*event), seasons, scope, team_id)
        for seasons, scope, team_id, *fields in groups
        for row_id, *event in zip(*fields, strict=True)
    )
    rejected = []
    for row_id, event, seasons, scope, team_id in events:
        on = [own[slug] for slug in seasons if slug in own]
        try:
            watch.count(event, on, scope, team_id)
        except ScoreOverflow:
            rejected.append((row_id, ledger.book.mode_id, statuses.OVERFLOWED))
    statuses.set_outcomes(rejected)
