"""The demo's cheats and reports, so that the moderators' queue has cases to work."""

import random
import uuid
from datetime import datetime, timedelta
from functools import partial

from operations.local import demo_cup, demo_game
from operations.local.api_client import ApiClient
from operations.local.demo_game import PATH, Player

# No new cheat turns up while this many cases are open.
FULL_QUEUE = 12

_event = partial(demo_game.event, producerId="community-server-7")


def seed(server: ApiClient, now: datetime) -> None:
    """Opens one case of each kind. The event IDs name the month, so a second run adds none."""
    regulars = sorted(demo_game.players(), key=lambda player: -player.keenness)[:60]
    rng, tag = random.Random(f"{now:%Y-%m}"), f"{now:%Y-%m}"
    accused = min(regulars, key=lambda player: player.skill)
    blatant, runner, spammer, subtle = rng.sample([p for p in regulars if p != accused], 4)
    events = [
        _event(f"edit-{tag}", blatant, "solo", 999_999, now, metadata={"map": "reactor"}),
        _event(f"skip-{tag}", runner, "time-trial", "12.408", now),
        # Inside the limits, so it reaches the top of the board and only reports give it away.
        _event(f"aim-{tag}", subtle, "solo", 14_850, now, metadata={"map": "foundry"}),
        *(
            _event(f"macro-{tag}-{n}", spammer, demo_cup.MODE, 4000 + 35 * n, now - timedelta(0, n))
            for n in range(demo_cup.MAX_EVENTS_PER_MINUTE + 3)
        ),
    ]
    if events[2]["eventId"] in server.submit(events):
        # It was refused: an earlier run sent it, or the mode has been changed.
        return
    for reason in ("Hit every shot through a wall.", "Snaps to heads from across the map."):
        _report(server, subtle, reason, eventId=events[2]["eventId"])
    _report(server, accused, "Beat me three times in a row. Must be cheating.")


def add_case(server: ApiClient, manager: ApiClient, rng: random.Random, now: datetime) -> None:
    """Sends another cheat or report, unless nobody is clearing the queue."""
    if len(manager.call("GET", f"{PATH}/cases?state=open")["cases"]) >= FULL_QUEUE:
        return
    player = rng.choice(demo_game.players())
    if rng.random() < 0.4:
        _report(server, player, "Moves faster than the game allows.")
    else:
        score = 5 * rng.randrange(4_000, 40_000)
        event = _event(f"edit-{uuid.uuid4().hex[:12]}", player, "solo", score, now)
        server.call("POST", "/v1/scores", event)


def _report(server: ApiClient, player: Player, reason: str, **fields: object) -> None:
    report = {"playerId": player.id, "modeId": "solo", "reason": reason, **fields}
    server.call("POST", f"{PATH}/reports", report)
