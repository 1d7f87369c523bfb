"""What a case bears on: its player's standings, what its held events would make of them, and the
same for the teams that they play for.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from boards import names
from boards.rules.rulebook import Rulebook, SeasonInfo
from boards.scopes import GROUP, ROSTER, kind_of
from boards.scopes.kind import EventParts
from foundation.stores.postgres import Statements, as_json
from scoring.applying import team_totals, teams
from scoring.applying.mode_standings import load_player_details
from scoring.applying.team_totals import Moves, Share

sql = Statements(__file__)


class Stake(NamedTuple):
    case: int
    player: int
    season: str
    scope: str  # `league` is the group of a player who has none yet.
    columns: list[int]
    achieved_at: datetime
    stored: "Stake | None" = None  # The standing that it would replace.
    is_held: bool = False


def of_cases(rulebook: Rulebook, case_ids: list[int]) -> list[Stake]:
    cases = as_json(case_ids)
    standings = [Stake(*row) for row in sql("standings", cases=cases)]
    own: dict[tuple[int, str], dict[str, Stake]] = defaultdict(dict)
    for each in standings:
        own[each.case, each.season][each.scope] = each
    held = []
    rows = sql("holds", cases=cases)
    players = load_player_details({player for _, player, *_ in rows}, datetime.now(UTC))
    for case, player, seasons, scope, team_id, metadata, *result in rows:
        scopes = [
            *rulebook.scopes.of_event(EventParts(scope, team_id, metadata)),
            *rulebook.scopes.of_player(players[player].identity),
        ]
        for season in seasons:
            stored = own[case, season]
            group = next((each for each in stored if kind_of(each) is GROUP), names.LEAGUE)
            for board in [*scopes, group]:
                event = Stake(case, player, season, board, *result)
                held.append(_if_approved(rulebook, event, stored.get(board)))
    return [each for each in standings + held if not team_totals.excess(each.columns)]


def of_teams(rulebook: Rulebook, season: SeasonInfo, on_rosters: list[Stake]) -> Iterator[Stake]:
    """What each of these makes of its team."""
    team_ids = [ROSTER.value_in(each.scope) for each in on_rosters]
    asked = [
        (each, _moves(rulebook, stake)) for each, stake in zip(team_ids, on_rosters, strict=True)
    ]
    for stake, total in zip(on_rosters, teams.foresee(rulebook, season, asked), strict=True):
        if total:
            columns, achieved_at, *_ = team_totals.storable(total)
            yield stake._replace(scope=names.TEAMS, columns=columns, achieved_at=achieved_at)


def _if_approved(rulebook: Rulebook, event: Stake, stored: Stake | None) -> Stake:
    if stored and rulebook.policy.is_sum:
        event = event._replace(columns=list(map(int.__add__, event.columns, stored.columns)))
    return event._replace(stored=stored, is_held=True)


def _moves(rulebook: Rulebook, stake: Stake) -> Moves:
    def share(of: Stake) -> Share:
        key = rulebook.ordering.sort_key(of.columns, of.achieved_at)
        return Share(key, of.player, of.columns, of.achieved_at)

    old = share(stake.stored) if stake.stored else None
    return {stake.player: (old, share(stake))} if stake.is_held else {}
