"""`reviewTop`: a season's would-be winners are put before a person."""

from django.db.models import Exists, OuterRef

from boards import locks, names
from boards.definition.rules import MAX_REVIEW_TOP
from boards.models import Board, Exclusion, Season, Standing
from boards.ranking.ordering import player_id_in
from boards.rules.rulebook import Rulebook
from scoring.applying.holds import open_cases
from scoring.indexing import health, outbox, rank_previews
from scoring.models import Case, CaseState, TopReview
from scoring.review.opening import reopen


def open_cases_for_winners(season: Season) -> None:
    """Runs again whenever the standings change, to review a removed winner's successor."""
    rulebook = Rulebook(season.mode, [])
    schedule = rulebook.rules.schedule(season.every)
    board = season.boards.filter(scope=names.GLOBAL).first()
    if board is None or schedule is None or not schedule.review_top or season.backfilled:
        return
    # Everyone who ties for a winning rank wins, but at most `MAX_REVIEW_TOP` players are reviewed.
    most = MAX_REVIEW_TOP if rulebook.ordering.shares_ranks else schedule.review_top
    rows = _from_index(board.id, most) or _from_standings(board, most)
    top = zip(rows, rulebook.ordering.ranks([member for _, member in rows]), strict=True)
    locks.become_writer(season.mode_id)  # Lock late, as reading a board with no index is slow.
    reviews = TopReview.objects.filter(season=season)
    seen = set(reviews.values_list("player_id", flat=True))
    winners = {player: rank for (player, _), rank in top if rank <= schedule.review_top}
    # A case that a ban closed needs a new decision once its player is back.
    ended_since = Exclusion.objects.filter(
        player=OuterRef("player"), is_active=False, ends_at__gt=OuterRef("case__closed_at")
    )
    closed = reviews.filter(player_id__in=winners, case__state=CaseState.CLOSED)
    reopen(list(closed.filter(Exists(ended_since)).values_list("case_id", flat=True)))
    ranks = {player: rank for player, rank in winners.items() if player not in seen}
    cases = open_cases(season.mode.game_id, season.mode_id, ranks)
    TopReview.objects.bulk_create(
        TopReview(case_id=cases[player], season=season, player_id=player, rank=rank)
        for player, rank in ranks.items()
    )
    Case.objects.filter(id__in=cases.values()).update(is_urgent=True)


def _from_index(board_id: int, most: int) -> list[tuple[int, bytes]] | None:
    """Reads the leaders from the index. Returns None unless their standings agree with it."""
    for board in outbox.load_boards([board_id]):
        if members := rank_previews.leaders(board, most):
            player_ids = [player_id_in(each, board.key_length) for each in members]
            rows = health.standings_of(board, player_ids)
            found = [(player, member) for player, member in rows if player and member]
            return found if [member for _, member in found] == members else None
    return None


def _from_standings(board: Board, most: int) -> list[tuple[int, bytes]]:
    """This is slow, as it sorts all of the board's standings."""
    standings = Standing.objects.filter(board=board).order_by("member")
    rows = standings.values_list("player_id", "member")[:most]
    return [(player, bytes(member)) for player, member in rows]
