"""Which cases come first: those that touch any prize, or the top of a global board."""

from collections import defaultdict

from boards import names
from boards.definition.rules import RewardTier
from boards.models import Season
from boards.ranking.ordering import Identity
from boards.results import rewards
from boards.rules.rulebook import Rulebook, SeasonInfo, rulebook_cache
from boards.scopes import GROUP, ROSTER, kind_of
from foundation.stores.postgres import Statements, as_json
from moderation.cases import possible_standings
from moderation.cases.possible_standings import PossibleStanding
from scoring.indexing import outbox, rank_previews
from scoring.indexing.outbox import StoredBoard
from scoring.models import Case, CaseState

sql = Statements(__file__)

TOP_OF_A_BOARD = 100
CASES_PER_ROUND = 500

# A member with an empty ID sorts just before any real one with the same score and time.
_ANYONE = Identity("", "public", None, None)


def triage() -> bool:
    """Look at the next few cases, and say whether there may be more."""
    due = Case.objects.filter(state=CaseState.OPEN, is_urgent=None).order_by("id")
    cases = list(due.values_list("id", "version", "mode_id")[:CASES_PER_ROUND])
    by_mode = defaultdict(list)
    for case_id, _, mode_id in cases:
        by_mode[mode_id].append(case_id)
    urgent: set[int] = set()
    for rulebook in rulebook_cache.current([mode_id for mode_id in by_mode if mode_id]):
        urgent |= _urgent_among(rulebook, by_mode[rulebook.mode_id])
    urgencies = [(case_id, version, case_id in urgent) for case_id, version, _ in cases]
    sql("record", urgencies=as_json(urgencies))
    return len(cases) == CASES_PER_ROUND


def _urgent_among(rulebook: Rulebook, case_ids: list[int]) -> set[int]:
    by_season = defaultdict(list)
    for standing in possible_standings.of_cases(rulebook, case_ids):
        by_season[standing.season].append(standing)
    urgent: set[int] = set()
    for season in Season.objects.filter(
        mode_id=rulebook.mode_id, slug__in=by_season, is_sealed=False
    ):
        urgent |= _urgent_in(rulebook, season, by_season[season.slug])
    return urgent


def _urgent_in(rulebook: Rulebook, season: Season, found: list[PossibleStanding]) -> set[int]:
    schedule = rulebook.rules.schedule(season.every)
    tiers = schedule.rewards if schedule else []
    rewarded = {tier.scope for tier in tiers}
    if names.TEAMS in rewarded:
        on_rosters = [each for each in found if kind_of(each.scope) is ROSTER]
        found = [*found, *possible_standings.of_teams(rulebook, SeasonInfo.of(season), on_rosters)]
    if any(kind_of(scope) is GROUP for scope in rewarded):
        rewarded.add(names.LEAGUE)
    by_scope = defaultdict(list)
    for standing in found:
        by_scope[standing.scope].append(standing)
    scopes = [
        scope
        for scope in by_scope
        if scope == names.GLOBAL or rewarded.intersection(GROUP.reward_scopes(scope))
    ]
    boards = season.boards.filter(scope__in=scopes).values_list("id", flat=True)
    stored_boards = {board.scope: board for board in outbox.load_boards(list(boards))}
    return {
        standing.case
        for scope in scopes
        for standing in _high_enough(rulebook, tiers, stored_boards.get(scope), by_scope[scope])
    }


def _high_enough(
    rulebook: Rulebook,
    tiers: list[RewardTier],
    board: StoredBoard | None,
    found: list[PossibleStanding],
) -> list[PossibleStanding]:
    members = [rulebook.ordering.member(each.columns, each.achieved_at, _ANYONE) for each in found]
    ranks = rank_previews.ranks_for(board, members) if board else None
    # A new board's first score leads it, and an unknown rank might lead too.
    if board is None or ranks is None:
        return found
    # Assume one more player and no ties. That misses no winner, and avoids sorting the board.
    awards = rewards.resolve(tiers, {board.scope: (board.id, board.player_count + 1)})
    least = TOP_OF_A_BOARD if board.scope == names.GLOBAL else 0
    depth = max([least, *(award.last for award in awards)])
    return [each for each, rank in zip(found, ranks, strict=True) if rank <= depth]
