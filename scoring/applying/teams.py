"""Brings teams' standings into line with their rosters, before the rosters' changes are written."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from boards import names
from boards.models import Team
from boards.policies.aggregate import Aggregate
from boards.ranking.ordering import Identity
from boards.rules.rulebook import Rulebook, SeasonInfo
from boards.scopes import ROSTER, kind_of
from foundation.stores.postgres import Statements, as_json
from scoring.applying import team_totals
from scoring.applying.player_standings import Change, StoredStanding
from scoring.applying.team_totals import Moves, Share

sql = Statements(__file__)

ByBoard = dict[tuple[SeasonInfo, str], list[Change]]


@dataclass(slots=True)
class _Roster:
    rulebook: Rulebook
    season: SeasonInfo
    team_id: str
    moves: Moves = field(default_factory=dict)
    # The members to read. None is all who may count.
    wanted: list[int] | None = None


def add_changes(modes: Sequence[tuple[Rulebook, ByBoard]], *, afresh: bool) -> set[str]:
    """Add to each mode's changes those that follow for its teams. Gives the rosters that overflow.

    `afresh` reads each touched roster whole, for when what was stored cannot be built on.
    """
    touched = [
        (_Roster(rulebook, season, ROSTER.value_in(scope), moves), by_board)
        for rulebook, by_board in modes
        if rulebook.rules.teams
        for (season, scope), changes in by_board.items()
        if kind_of(scope) is ROSTER and (moves := _moves(rulebook, changes))
    ]
    overflowing: set[str] = set()
    if not touched:
        return overflowing
    rosters = [roster for roster, _ in touched]
    teams = _open_teams(rosters)
    aggregates = _aggregates(
        rosters, [None if afresh else old and old.aggregate for _, _, old in teams]
    )
    # A team that is also being renamed has a change already, which the new one replaces.
    boards: dict[SeasonInfo, tuple[ByBoard, dict[int, Change]]] = {}
    for (roster, by_board), (team, name, old), aggregate in zip(
        touched, teams, aggregates, strict=True
    ):
        season, new = roster.season, None
        if aggregate and team_totals.excess(aggregate.columns):
            overflowing.add(ROSTER.scope_for(roster.team_id))
            aggregate = team_totals.storable(aggregate)
        if aggregate:
            who = Identity(roster.team_id, "public", None, name)
            new = StoredStanding(
                aggregate, None, roster.rulebook.ordering.member(*aggregate[:2], who)
            )
        if season not in boards:
            earlier = by_board.pop((season, names.TEAMS), [])
            boards[season] = by_board, {change.player: change for change in earlier}
        boards[season][1][team] = Change(team, season, names.TEAMS, old, new)
    for season, (by_board, by_team) in boards.items():
        if changes := [change for change in by_team.values() if change.old != change.new]:
            by_board[season, names.TEAMS] = changes
    return overflowing


def among(rulebook: Rulebook, rows: Collection[int]) -> dict[int, str]:
    """The IDs of the teams among these participants, by row ID."""
    found = Team.objects.filter(id__in=rows if rulebook.rules.teams else ())
    return dict(found.values_list("id", "external_id"))


def from_rosters(
    rulebook: Rulebook, season: SeasonInfo, team_ids: Collection[str]
) -> list[Aggregate | None]:
    """What their standings should be, by the stored rosters alone."""
    totals = _aggregates(
        [_Roster(rulebook, season, each) for each in team_ids], [None] * len(team_ids)
    )
    return [each and team_totals.storable(each) for each in totals]


def foresee(
    rulebook: Rulebook, season: SeasonInfo, asked: Sequence[tuple[str, Moves]]
) -> list[Aggregate | None]:
    """For each team ID, the total that it would have after moves that are not stored."""
    rosters = [_Roster(rulebook, season, team_id, moves) for team_id, moves in asked]
    totals = [stored and stored.aggregate for _, _, stored in _load_teams(rosters)]
    return _aggregates(rosters, totals)


def counting(
    rulebook: Rulebook, season: SeasonInfo, scope: str, movers: Collection[int]
) -> list[Share]:
    """The stored shares that may count however these players move. If all do, their sum alone."""
    team_id = ROSTER.value_in(scope)
    if not rulebook.rules.counted_members:
        return _sums({0: _Roster(rulebook, season, team_id)}).get(0, [])
    return _shares({0: _Roster(rulebook, season, team_id, dict.fromkeys(movers, (None, None)))})[0]


def _moves(rulebook: Rulebook, changes: list[Change]) -> Moves:
    length = rulebook.ordering.key_length
    moves = {}
    for player, _, _, *standings in changes:
        old, new = (
            Share(each.member[:length], player, each.aggregate.columns, each.aggregate.achieved_at)
            if each
            else None
            for each in standings
        )
        if old != new:
            moves[player] = old, new
    return moves


def _open_teams(rosters: list[_Roster]) -> list[tuple[int, str | None, StoredStanding | None]]:
    """Each one's row ID, name and standing. A team gets its row with its first score."""
    teams = _load_teams(rosters, locks_names=True)
    if any(team is None for team, _, _ in teams):
        sql("add_teams", teams=_named(rosters))
        teams = _load_teams(rosters, locks_names=True)
    return teams


def _named(rosters: list[_Roster]) -> str:
    return as_json(
        [
            {"game": each.rulebook.game_id, "team": each.team_id, "season": each.season.id}
            for each in rosters
        ]
    )


def _load_teams(
    rosters: list[_Roster], *, locks_names: bool = False
) -> list[tuple[int, str | None, StoredStanding | None]]:
    rows = sql("teams", teams=_named(rosters), locks_names=locks_names)
    return [
        (
            team,
            name,
            None if member is None else StoredStanding(Aggregate(*aggregate), country, member),
        )
        for team, name, country, member, *aggregate in rows
    ]


def _aggregates(rosters: list[_Roster], held: list[Aggregate | None]) -> list[Aggregate | None]:
    aggregates: list[Aggregate | None] = [None] * len(rosters)
    unknown = {}
    for place, (roster, old) in enumerate(zip(rosters, held, strict=True)):
        if old and (best := roster.rulebook.rules.counted_members):
            roster.wanted = team_totals.contenders(old, best, roster.moves)
        elif old:
            aggregates[place] = team_totals.by_difference(old, roster.moves)
        if aggregates[place] is None:
            unknown[place] = roster
    of_the_best = {at: each for at, each in unknown.items() if each.rulebook.rules.counted_members}
    stored = _shares(of_the_best)
    stored |= _sums({at: each for at, each in unknown.items() if at not in of_the_best})
    for place, roster in unknown.items():
        shares = [each for each in stored[place] if each.player not in roster.moves]
        shares += [new for _, new in roster.moves.values() if new]
        aggregates[place] = team_totals.of_shares(roster.rulebook.rules, shares)
    return aggregates


def _shares(rosters: dict[int, _Roster]) -> dict[int, list[Share]]:
    asked = [
        {
            "place": place,
            "season": roster.season.id,
            "scope": ROSTER.scope_for(roster.team_id),
            "players": roster.wanted,
            "most": (roster.rulebook.rules.counted_members or 0) + len(roster.moves),
            "length": roster.rulebook.ordering.key_length,
        }
        for place, roster in rosters.items()
    ]
    found = defaultdict(list)
    for place, *share in sql("shares", rosters=as_json(asked)) if asked else ():
        found[place].append(Share(*share))
    return found


def _sums(rosters: dict[int, _Roster]) -> dict[int, list[Share]]:
    """All but the movers as one share, since a roster may not fit in memory."""
    asked = [
        {
            "place": place,
            "season": roster.season.id,
            "scope": ROSTER.scope_for(roster.team_id),
            "movers": list(roster.moves),
        }
        for place, roster in rosters.items()
    ]
    rows = sql("sums", rosters=as_json(asked)) if asked else ()
    return {place: [Share(b"", 0, list(map(int, sums)), at)] for place, sums, at in rows}
