"""What many changed standings, taken together, would do to ranks and to the rewards they win."""

from typing import NamedTuple

from boards import names
from boards.definition.rules import RewardTier
from boards.ranking import scores
from boards.results import rewards
from boards.rules.rulebook import Rulebook
from boards.scopes import kind_of
from foundation.http.shapes import Shape
from scoring.applying.player_standings import Change
from scoring.indexing import outbox, rank_previews
from scoring.indexing.outbox import StoredBoard

MAX_BOARDS = 20
TOP_RANKS = 10
# Players who only move because others do are followed this far down a board.
LEADERS_FOLLOWED = 200


class RankChange(Shape):
    """A null score means off the board. `playerId` is a team's ID on the teams' board."""

    board_id: str
    player_id: str | None
    previous_score: scores.ShownNumber | None
    score: scores.ShownNumber | None
    previous_rank: int | None
    rank: int | None
    previous_tier_id: str | None
    tier_id: str | None


class BoardChange(Shape):
    board_id: str
    # How many standings change.
    player_count: int
    # Who moves within the first 10 ranks, or into or out of them. Null if it has no index to ask.
    top: list[RankChange] | None


class BoardChanges(NamedTuple):
    board_count: int
    boards: list[BoardChange]
    rewards: list[RankChange]


class _Board(NamedTuple):
    id: str
    rulebook: Rulebook
    changes: list[Change]

    @property
    def scope(self) -> str:
        return self.changes[0].scope

    @property
    def tiers(self) -> list[RewardTier]:
        schedule = self.rulebook.rules.schedule(self.changes[0].season.every)
        meant = kind_of(self.scope).reward_scopes(self.scope)
        return [tier for tier in (schedule.rewards if schedule else []) if tier.scope in meant]


def of(changes: list[tuple[Rulebook, Change]]) -> BoardChanges:
    """It ranks the first `MAX_BOARDS`: those with rewards, then the global ones."""
    by_id: dict[str, _Board] = {}
    for rulebook, change in changes:
        if change.changes_score:
            key = board_id(rulebook, change)
            by_id.setdefault(key, _Board(key, rulebook, [])).changes.append(change)
    boards = sorted(
        by_id.values(),
        key=lambda board: (
            not board.tiers,
            board.scope != names.GLOBAL,
            -len(board.changes),
            board.id,
        ),
    )[:MAX_BOARDS]
    found = boards_of([board.changes[0] for board in boards])
    listed, rewarded = [], []
    for board in boards:
        moved = _rank_changes(board, found.get((board.changes[0].season.id, board.scope)))
        top = None if moved is None else [each for each in moved if _best_rank(each) <= TOP_RANKS]
        listed.append(BoardChange(board.id, len(board.changes), top))
        rewarded += [each for each in moved or [] if each.previous_tier_id != each.tier_id]
    return BoardChanges(len(by_id), listed, rewarded)


def board_id(rulebook: Rulebook, change: Change) -> str:
    return str(rulebook.board_id(change.season.slug, change.scope))


def boards_of(changes: list[Change]) -> dict[tuple[int | None, str], StoredBoard]:
    """By season and scope, for the boards that exist."""
    return outbox.find_boards({(each.season.id, each.scope) for each in changes})


def _rank_changes(board: _Board, stored_board: StoredBoard | None) -> list[RankChange] | None:
    ordering = board.rulebook.ordering
    members = [
        (each.old.member if each.old else b"", each.new.member if each.new else b"")
        for each in board.changes
    ]
    count_before = stored_board.player_count if stored_board else 0
    count_after = count_before + sum(bool(new) - bool(old) for old, new in members)
    ranks: list[tuple[int | None, int | None]] | None
    if stored_board is None:
        members.sort()
        ranks = [(None, rank) for rank in ordering.ranks([new for _, new in members])]
    else:
        changed = {ordering.player_id(old or new) for old, new in members}
        leaders = rank_previews.recent_leaders(stored_board, LEADERS_FOLLOWED + len(members))
        members += [(each, each) for each in leaders if ordering.player_id(each) not in changed]
        if (ranks := rank_previews.moves(stored_board, members)) is None:
            return None
    before, after = (_awards(board, count) for count in (count_before, count_after))

    def score(member: bytes) -> object:
        return (
            scores.as_json(ordering.score(member), board.rulebook.rules.decimals)
            if member
            else None
        )

    found = (
        RankChange(
            board.id,
            ordering.player_id(old or new).decode(),
            *(score(old), score(new)),
            *(old_rank, new_rank),
            *(_tier(before, old_rank), _tier(after, new_rank)),
        )
        for (old, new), (old_rank, new_rank) in zip(members, ranks, strict=True)
        if old != new or old_rank != new_rank or _tier(before, old_rank) != _tier(after, new_rank)
    )
    return sorted(found, key=lambda each: (_best_rank(each), each.rank or 0))


def _best_rank(change: RankChange) -> int:
    return min(filter(None, (change.previous_rank, change.rank)))


def _awards(board: _Board, player_count: int) -> list[rewards.Award]:
    """As if nobody tied, which needs no sorting of the board."""
    return rewards.resolve(board.tiers, {board.scope: (0, player_count)})


def _tier(awards: list[rewards.Award], rank: int | None) -> str | None:
    return next((each.tier for each in awards if rank and each.first <= rank <= each.last), None)
