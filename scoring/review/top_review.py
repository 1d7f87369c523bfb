"""`reviewTop`: a season's would-be winners are put before a person."""

from boards import locks, names
from boards.definition.rules import MAX_REVIEW_TOP
from boards.models import Board, Season, Standing
from boards.ranking.ordering import player_id_in
from boards.rules.rulebook import Rulebook
from foundation.stores.postgres import Statements, as_json
from scoring.applying.holds import open_cases
from scoring.indexing import outbox, rank_previews
from scoring.models import Case, TopReview
from scoring.review.opening import reopen

sql = Statements(__file__)


def open_cases_for_winners(season: Season) -> None:
    """Called again whenever the standings change, so a removed winner's place is filled."""
    rulebook = Rulebook(season.mode, [])
    schedule = rulebook.rules.schedule(season.every)
    board = season.boards.filter(scope=names.GLOBAL).first()
    if board is None or schedule is None or not schedule.review_top or season.backfilled:
        return
    # All who tie for a winning rank win, but no more are reviewed than a person could be asked to.
    most = MAX_REVIEW_TOP if rulebook.ordering.shares_ranks else schedule.review_top
    rows = _from_index(rulebook, board, most) or _from_standings(board, most)
    top = zip(rows, rulebook.ordering.ranks([member for _, member in rows]), strict=True)
    locks.become_writer(season.mode_id)  # Only now, since a large board with no index is slow.
    seen = set(TopReview.objects.filter(season=season).values_list("player_id", flat=True))
    winners = {player: rank for (player, _), rank in top if rank <= schedule.review_top}
    returned = sql("closed_before_a_ban_ended", season=season.id, players=as_json(list(winners)))
    reopen([case_id for (case_id,) in returned])
    ranks = {player: rank for player, rank in winners.items() if player not in seen}
    cases = open_cases(season.mode.game_id, season.mode_id, ranks)
    TopReview.objects.bulk_create(
        TopReview(case_id=cases[player], season=season, player_id=player, rank=rank)
        for player, rank in ranks.items()
    )
    Case.objects.filter(id__in=cases.values()).update(is_urgent=True)


def _from_index(rulebook: Rulebook, board: Board, most: int) -> list[tuple[int, bytes]] | None:
    """None unless the standings bear it out."""
    boards = outbox.load_boards([board.id])
    members = rank_previews.leaders(boards[0], most) if boards else None
    if members is None:
        return None
    length = rulebook.ordering.key_length
    named = [player_id_in(each, length).decode(errors="replace") for each in members]
    rows = sql(
        "standings",
        game=rulebook.game_id,
        season=board.season_id,
        board=board.id,
        ids=as_json(named),
    )
    return rows if [member for _, member in rows] == members else None


def _from_standings(board: Board, most: int) -> list[tuple[int, bytes]]:
    """This reads all of them."""
    standings = Standing.objects.filter(board=board).order_by("member")
    rows = standings.values_list("player_id", "member")[:most]
    return [(player, bytes(member)) for player, member in rows]
