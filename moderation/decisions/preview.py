"""What a decision would do to the ranks, found by taking it and rolling it back."""

from collections.abc import Callable

from django.db import transaction

from boards.models import Board
from boards.ranking import scores
from boards.rules.rulebook import Rulebook
from leaderboard_site.http.shapes import Shape
from moderation.decisions import log
from moderation.decisions.decide import Decided
from scoring.applying.ledger import changes_a_score
from scoring.applying.sheets import Change, Stored
from scoring.indexing import outbox, what_if
from scoring.indexing.outbox import Head


class Move(Shape):
    """A null score means off the board. Ranks are also null if the board has no index to ask."""

    board_id: str
    is_final: bool
    previous_score: scores.ShownNumber | None
    score: scores.ShownNumber | None
    previous_rank: int | None
    rank: int | None
    # How many others move up; negative if they move down.
    others_moving_up: int | None


class Preview(Shape):
    moves: list[Move]
    skipped_final_boards: list[str]
    # A ban or unban shows its moves in the player's first 100 modes. These are the rest.
    modes_left_out: int


def preview(take: Callable[[], Decided]) -> Preview:
    """`take` calls `decide` or `undo`. It is refused here just as it would be in earnest."""
    with transaction.atomic():
        decision, correction = take()
        transaction.set_rollback(True)
    changes = [
        each for each in (correction.changes if correction else []) if changes_a_score(each[1])
    ]
    heads = _heads([change for _, change in changes])
    moves = sorted(
        (_move(book, each, heads.get((each.season.id, each.scope))) for book, each in changes),
        key=lambda move: (not move.board_id.endswith(":global"), move.board_id),
    )
    left_out = len(correction.later_modes) if correction else 0
    return Preview(moves, log.effect_of(decision).skipped_final_boards, left_out)


def _heads(changes: list[Change]) -> dict[tuple[int | None, str], Head]:
    """By season and scope, for the boards that exist."""
    boards = Board.objects.filter(
        season_id__in={each.season.id or 0 for each in changes},
        scope__in={each.scope for each in changes},
    )
    seasons = dict(boards.values_list("id", "season_id"))
    return {(seasons[head.id], head.scope): head for head in outbox.heads(list(seasons))}


def _move(book: Rulebook, change: Change, head: Head | None) -> Move:
    def score(stored: Stored | None) -> object:
        return stored and scores.as_json(stored.tally.columns[0], book.rules.decimals)

    board_id = f"{book}:{change.season.slug}:{change.scope}"
    return Move(
        board_id,
        change.season.is_sealed,
        score(change.old),
        score(change.new),
        *_ranks(change, head),
    )


def _ranks(change: Change, head: Head | None) -> tuple[int | None, int | None, int | None]:
    if head is None:
        return None, 1, 0
    old, new = (each.member if each else b"" for each in (change.old, change.new))
    return what_if.move(head, old, new) or (None, None, None)
