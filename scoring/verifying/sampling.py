"""The continuous check, which goes round a few players and a few entries at a time.

One walk goes through the players, and compares their standings with their events and the index.
The other goes through the indexes, to find what only Redis has. Findings are recorded as drift.
"""

import random
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from django.conf import settings
from django.db.models import Max
from redis import RedisError

from boards.models import Board, Participant, Season
from boards.models.standings import HAS_INDEX
from boards.ranking.index import Layout
from foundation.stores.postgres import Statements
from scoring.indexing import health, orphaned_keys, outbox, pacing
from scoring.indexing.outbox import StoredBoard
from scoring.verifying import standings
from scoring.verifying.expected import Unsettled
from scoring.verifying.findings import Findings, record_drift
from scoring.verifying.index_check import IndexCheck, IndexMoved

sql = Statements(__file__)

PLAYERS_PER_ROUND = 200
# A player who has more events than this is recounted only by `verify`.
EVENTS_PER_ROUND = 20_000
BUCKETS_PER_ROUND = 5
BOARDS_PER_ROUND = 5
PATROL_SECONDS = 5
MAX_PAUSE_SECONDS = 60

Found = dict[int, Findings]  # By season.


def sample_when_due() -> bool:
    """Returns whether sampling was due. On a busy machine rounds take longer, so they run less."""
    share = settings.DRIFT_CHECK_PERCENT / 100
    if share <= 0 or not pacing.take_turn("sampling", MAX_PAUSE_SECONDS):
        return False
    started = time.monotonic()
    while sample() and time.monotonic() - started < share * PATROL_SECONDS:
        pass
    spent = time.monotonic() - started
    pacing.pause("sampling", min(spent / share - spent, MAX_PAUSE_SECONDS))
    return True


def sample() -> bool:
    """Makes one round. Returns False if it reached the last player."""
    found: Found = defaultdict(Findings)
    has_more = _next_players(found)
    _next_entries(found)
    for season_id, findings in found.items():
        record(season_id, findings)
    with suppress(RedisError):  # The scan goes on from the same place in the next round.
        orphaned_keys.remove_some()
    return has_more


def record(season_id: int, findings: Findings) -> None:
    """Records drift. Where the index differs, the standing is checked too: it may be at fault."""
    if not findings.counts:
        return
    with suppress(Season.DoesNotExist):
        if players := _with_few_events(findings.named_only_for_the_index()):
            with suppress(Unsettled):
                standings.check_players(season_id, players, findings)
        record_drift(Season.objects.get(id=season_id), findings)


def _with_few_events(players: set[int]) -> list[int]:
    limit = EVENTS_PER_ROUND // max(len(players), 1)
    return [row[0] for row in sql.by_index("few_events", players=list(players), limit=limit)]


def _next_players(found: Found) -> bool:
    after = pacing.load_position("players", int)
    # Start at random, or frequent Redis restarts would keep the walk among the first players.
    if after is None:
        last_id = Participant.objects.aggregate(last=Max("id", default=0))["last"]
        after = max(0, random.randint(0, last_id) - PLAYERS_PER_ROUND)
    ((last, count),) = sql("next_players", after=after, limit=PLAYERS_PER_ROUND)
    has_more = bool(count == PLAYERS_PER_ROUND)
    has_too_many_events = False
    span = {"after": after, "last": last or 0}
    for (over,) in sql.by_index("first_over_limit", **span, limit=EVENTS_PER_ROUND):
        # The round ends before this player, unless they are the first. Then they are skipped.
        has_too_many_events, has_more = over == after + 1, True
        span["last"] = over if has_too_many_events else over - 1
    pacing.save_position("players", span["last"] if has_more else 0)
    for season_id, players in [] if has_too_many_events else sql.by_index("seasons_played", **span):
        with suppress(Unsettled, Season.DoesNotExist):
            standings.check_players(season_id, players, found[season_id])
    boards = {row[0]: row[1:] for row in sql.by_index("members", **span)}
    for board, layout in _indexes(list(boards)):
        season_id, members = boards[board.id]
        index = IndexCheck(board, layout, found[season_id])
        with suppress(IndexMoved, RedisError):  # The patrol's other checks deal with these.
            index.check_members(members)
            index.judge_suspects()
    return has_more


def _indexes(board_ids: list[int]) -> Iterator[tuple[StoredBoard, Layout]]:
    """Yields the indexes in use, skipping any whose server cannot be reached."""
    for board in sorted(outbox.load_boards(board_ids)):
        try:
            layout = health.states([board])[0].layout if board.is_indexed else None
        except RedisError:
            continue
        if layout is not None:
            yield board, layout


def _next_entries(found: Found) -> None:
    board_id, first = pacing.load_position("entries", tuple[int, int]) or _random_start()
    built = Board.objects.filter(HAS_INDEX, id__gte=board_id).exclude(layouts=[]).order_by("id")
    seasons = dict(built.values_list("id", "season_id")[:BOARDS_PER_ROUND])
    place = (max(seasons) + 1 if len(seasons) == BOARDS_PER_ROUND else 0), 0
    left = BUCKETS_PER_ROUND
    for board, layout in _indexes(list(seasons)):
        count = layout.bucket_count
        start = first % count if board.id == board_id else 0
        end = min(start + left, count)
        index = IndexCheck(board, layout, found[seasons[board.id]])
        with suppress(IndexMoved, RedisError):
            if end == count:
                index.check_totals()
            index.check_buckets(range(start, end))
            index.check_share_of_entries(range(start, end))
            index.judge_suspects()
        if not (left := left - (end - start)):
            place = (board.id, end) if end < count else (board.id + 1, 0)
            break
    pacing.save_position("entries", place)


def _random_start() -> tuple[int, int]:
    last_id = Board.objects.aggregate(last=Max("id", default=0))["last"]
    return random.randint(0, last_id), random.getrandbits(32)
