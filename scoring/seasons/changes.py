"""Whose result or reward on a board differs from what a revision gave them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec

from boards import names
from boards.definition.rules import RewardTier
from boards.models import Revision, Season
from boards.ranking import in_sql
from boards.results import rewards
from boards.results.rewards import Award, Boards
from boards.rules.rulebook import ordering_of
from foundation.stores.postgres import Call, as_json, in_one_round_trip

sql = in_sql.ByOrdering(__file__)

MAX_BOARDS_COMPARED = 1_000
# A preview shows this many leaders even if the season has no rewards.
LEADER_COUNT = 10


class Changed(NamedTuple):
    """None on one side means that the player is not on the board, or has no reward."""

    scope: str
    player: int
    rank: int | None
    previous_rank: int | None
    columns: list[int] | None
    previous_columns: list[int] | None
    tier: str | None
    previous_tier: str | None


class Comparison(NamedTuple):
    rows: list[Changed]
    scopes_left_out: set[str]  # These were too large to compare.
    scopes_of_tops: Collection[str] = ()  # Of these, `rows` has only the changes of reward.


def record(
    board_ids: Iterable[int], before: Revision, revision: Revision, awards: Sequence[Award]
) -> None:
    by_board = _by_board(awards)
    named = {"revision_id": revision.id, "number": revision.number}
    for each in board_ids:
        in_one_round_trip(_call("record", before.season, each, by_board[each], before, **named))


def compare_first(season: Season, tiers: Sequence[RewardTier], allowance: int) -> Comparison:
    """Lists the winners and leaders, on as many boards as fit in `allowance` entries."""
    boards = _boards(season)
    wanted = {names.GLOBAL, *rewards.tiers_by_scope(tiers, boards)}
    small, large = _split({scope: boards[scope] for scope in boards if scope in wanted}, allowance)
    awards = _by_board(rewards.resolve(tiers, small, ordering_of(season.mode.rules)))
    calls = []
    for scope, (board_id, _) in small.items():
        leaders = LEADER_COUNT if scope == names.GLOBAL else 0
        calls.append(_call("winners", season, board_id, awards[board_id], scope=scope, top=leaders))
    return Comparison(_rows(calls), set(large))


def compare_again(
    before: Revision, tiers: Sequence[RewardTier], corrected: Sequence[int], allowance: int
) -> Comparison:
    """Predicts what `record` would write. Only the `corrected` players differ from `before`."""
    season = before.season
    ordering, boards = ordering_of(season.mode.rules), _boards(season)
    named = {"season": season.id, "previous_number": before.number, "players": as_json(corrected)}
    wanted = {scope for (scope,) in sql[ordering]("scopes_of_players", **named)}
    if (tiers_before := msgspec.convert(before.tiers, list[RewardTier])) != tiers:
        wanted.update(rewards.tiers_by_scope([*tiers, *tiers_before], boards))
    small, large = _split({scope: boards[scope] for scope in boards if scope in wanted}, allowance)
    awards = _by_board(rewards.resolve(tiers, small, ordering))
    calls = [
        _call("foresee", season, board_id, awards[board_id], before, scope=scope)
        for scope, (board_id, _) in small.items()
    ]
    # Where ranks are shared, only a sort finds the end of a tier.
    tops = _calls_for_tops(
        before, tiers, {} if ordering.shares_ranks else large, corrected, allowance
    )
    return Comparison(_rows([*tops.values(), *calls]), large.keys() - tops.keys(), set(tops))


def _calls_for_tops(
    before: Revision,
    tiers: Sequence[RewardTier],
    boards: Boards,
    corrected: Sequence[int],
    allowance: int,
) -> dict[str, Call]:
    """Returns calls, by scope, that compare only the rewarded tops of large boards."""
    calls = {}
    awards = _by_board(rewards.resolve(tiers, boards))
    for scope, (board_id, _) in list(boards.items())[:MAX_BOARDS_COMPARED]:
        ends = sql("last_rewarded_place", board=board_id, previous_id=before.id)[0]
        depth = max(*ends, *(each.last for each in awards[board_id]), 0) + len(corrected)
        if depth <= allowance:
            allowance -= depth
            named = {"scope": scope, "depth": depth, "players": as_json(corrected)}
            own = awards[board_id]
            calls[scope] = _call("foresee_top", before.season, board_id, own, before, **named)
    return calls


def _boards(season: Season) -> Boards:
    """Sorts the largest first, so that the global board comes before its subdivisions."""
    rows = season.boards.order_by("-player_count", "id").values_list("scope", "id", "player_count")
    return {scope: (board_id, count) for scope, board_id, count in rows}


def _split(boards: Boards, allowance: int) -> tuple[Boards, Boards]:
    """Returns the boards that fit in `allowance` entries, and the rest."""
    small: dict[str, tuple[int, int]] = {}
    for scope, (board_id, count) in boards.items():
        if count <= allowance and len(small) < MAX_BOARDS_COMPARED:
            small[scope] = board_id, count
            allowance -= count
    return small, {scope: board for scope, board in boards.items() if scope not in small}


def _by_board(awards: Sequence[Award]) -> dict[int, list[Award]]:
    """A league has awards on thousands of boards, so each statement is sent only its own."""
    by_board = defaultdict(list)
    for award in awards:
        by_board[award.board].append(award)
    return by_board


def _rows(calls: Sequence[Call]) -> list[Changed]:
    return [Changed(*row) for rows in in_one_round_trip(*calls) for row in rows]


def _call(
    statement: str,
    season: Season,
    board_id: int,
    awards: list[Award],
    before: Revision | None = None,
    **params: object,
) -> Call:
    if before:
        params |= {"previous_id": before.id, "previous_number": before.number}
    named = {"season": season.id, "board": board_id, "awards": as_json(awards)}
    return sql[ordering_of(season.mode.rules)].call(statement, **named, **params)
