"""The continuous check: a few players and a few entries at a time, round and round.

One walk goes through the players, and holds their standings against their events and the index.
The other goes through the indexes, for what only Redis has. What they find is left as drift.
"""

import random
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from django.conf import settings
from redis import RedisError

from boards.models import Season
from boards.ranking.index import Layout
from foundation.stores.postgres import Statements
from scoring.indexing import health, outbox, places, strays
from scoring.indexing.outbox import StoredBoard
from scoring.verifying import standings
from scoring.verifying.entries import IndexCheck, IndexMoved
from scoring.verifying.expected import Unsettled
from scoring.verifying.findings import Findings, record_drift

sql = Statements(__file__)

PLAYERS_PER_ROUND = 200
# A player who alone has more is not recounted here, but only by `verify`.
EVENTS_PER_ROUND = 20_000
BUCKETS_PER_ROUND = 5
BOARDS_PER_ROUND = 5
PATROL_SECONDS = 5
MAX_PAUSE_SECONDS = 60

Found = dict[int, Findings]  # By season.


def sample_when_due() -> bool:
    """Says whether it was. A round takes longer on a busy machine, and so is rarer."""
    share = settings.DRIFT_CHECK_PERCENT / 100
    if share <= 0 or not places.take_turn("sampling", MAX_PAUSE_SECONDS):
        return False
    started = time.monotonic()
    while sample() and time.monotonic() - started < share * PATROL_SECONDS:
        pass
    spent = time.monotonic() - started
    places.pause("sampling", min(spent / share - spent, MAX_PAUSE_SECONDS))
    return True


def sample() -> bool:
    """One round. False if it came to the end of the players."""
    found: Found = defaultdict(Findings)
    has_more = _next_players(found)
    _next_entries(found)
    for season_id, findings in found.items():
        note(season_id, findings)
    strays.remove_some()
    return has_more


def note(season_id: int, findings: Findings) -> None:
    """Where the index differs from a standing, it may be the standing that is wrong."""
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
    after = places.load("players", int)
    if (
        after is None
    ):  # Were it always to start over, a Redis that often restarts would hide the rest.
        after = max(0, random.randint(0, sql("last_player")[0][0]) - PLAYERS_PER_ROUND)
    ((last, count),) = sql("next_players", after=after, limit=PLAYERS_PER_ROUND)
    has_more = bool(count == PLAYERS_PER_ROUND)
    is_too_long = False
    for (beyond,) in sql.by_index("beyond", after=after, last=last or 0, limit=EVENTS_PER_ROUND):
        is_too_long = beyond == after + 1
        last, has_more = beyond if is_too_long else beyond - 1, True
    places.save("players", last if has_more else 0)
    played = [] if is_too_long else sql.by_index("seasons_played", after=after, last=last or 0)
    for season_id, players in played:
        with suppress(Unsettled, Season.DoesNotExist):
            standings.check_players(season_id, players, found[season_id])
    boards = {row[0]: row[1:] for row in sql.by_index("members", after=after, last=last or 0)}
    for board, layout in _indexes(list(boards)):
        season_id, scope, members = boards[board.id]
        check = IndexCheck(board, scope, layout, found[season_id])
        with suppress(IndexMoved, RedisError):  # That is for the rest of the patrol to find.
            check.standings(members)
            check.settle()
    return has_more


def _indexes(board_ids: list[int]) -> Iterator[tuple[StoredBoard, Layout]]:
    """Those in use. One whose server is out of reach must not keep the walk from the rest."""
    for board in sorted(outbox.load_boards(board_ids)):
        try:
            layout = health.states([board])[0].layout if board.is_indexed else None
        except RedisError:
            continue
        if layout is not None:
            yield board, layout


def _next_entries(found: Found) -> None:
    board_id, first = places.load("entries", tuple[int, int]) or _somewhere()
    boards = {row[0]: row[1:] for row in sql("next_boards", first=board_id, limit=BOARDS_PER_ROUND)}
    place = (max(boards) + 1 if len(boards) == BOARDS_PER_ROUND else 0), 0
    left = BUCKETS_PER_ROUND
    for board, layout in _indexes(list(boards)):
        count = layout.bucket_count
        start = first % count if board.id == board_id else 0
        end = min(start + left, count)
        season_id, scope = boards[board.id]
        check = IndexCheck(board, scope, layout, found[season_id])
        with suppress(IndexMoved, RedisError):
            if end == count:
                check.totals()
            check.buckets(range(start, end))
            check.entries(range(start, end))
            check.settle()
        if not (left := left - (end - start)):
            place = (board.id, end) if end < count else (board.id + 1, 0)
            break
    places.save("entries", place)


def _somewhere() -> tuple[int, int]:
    return random.randint(0, sql("last_board")[0][0]), random.getrandbits(32)
