"""Recounts that wait for the end of a bulk decision.

A recount reads all of a player's events. Recounting in each part of a bulk decision would take
quadratic time, so a player with many events is recounted once, at the end.

Until then the recount is an inbox item that is not yet due. The item keeps the mode's seasons from
being sealed and tells `verify` that the standing is behind. If the bulk decision never ends, the
item falls due and the mode's writer does the recount.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta

from foundation.stores.postgres import Statements, as_json
from scoring.history import checkpoints

sql = Statements(__file__)

# A player with no more events than this is recounted at once.
FEW_EVENTS = 50
DUE_AFTER = timedelta(minutes=10)
# A part ends at this many recounts, or once its players have this many events.
RECOUNTS_PER_PART = 100
EVENTS_PER_PART = 20_000
# An item's ID is this plus the player's row ID. So a player has at most one item in each mode, and
# it sorts after every ordinary item.
FIRST_ID = 2**62


def postpone_busy(mode_id: int, players: Collection[int]) -> set[int]:
    """Postpones the recounts of players with many events, and returns them. For the writer."""
    named = {"few": FEW_EVENTS, "due_after": DUE_AFTER, "first_id": FIRST_ID}
    rows = sql("postpone", mode=mode_id, players=as_json(list(players)), **named)
    if busy := {player for (player,) in rows}:
        checkpoints.owe_refold(busy)
    return busy


def next_part(game_id: int, after: tuple[int, int]) -> dict[int, list[int]]:
    """Returns the next players by mode. `after` is the previous part's last mode and player."""
    rows = sql.by_index(
        "next",
        game=game_id,
        after_mode=after[0],
        after_id=FIRST_ID + after[1],
        first_id=FIRST_ID,
        limit=RECOUNTS_PER_PART,
    )
    part: dict[int, list[int]] = defaultdict(list)
    event_counts: dict[int, int] = {}
    for mode_id, player in rows:
        if player not in event_counts:
            if sum(event_counts.values()) >= EVENTS_PER_PART:
                break
            event_counts[player] = event_count(player, limit=EVENTS_PER_PART)
        part[mode_id].append(player)
    return part


def event_count(player: int, *, limit: int) -> int:
    return int(sql("event_count", player=player, limit=limit)[0][0])


def remove(part: dict[int, list[int]]) -> None:
    """The caller is the writer of these modes, and recounts the players in this transaction."""
    items = [(mode_id, FIRST_ID + player) for mode_id in part for player in part[mode_id]]
    sql("remove", items=as_json(items))
