"""The game that a run plays: its modes, boards and players, and the events that they send."""

import random
from datetime import UTC, datetime, timedelta

from tests.model.reference import Event, Mode

GAME = "faults"
MODES = {
    "best": Mode("highest", tiebreak_orders=("asc",)),
    "last": Mode("latest", order="asc"),
    "total": Mode("cumulative"),
    "flood": Mode("cumulative"),  # Takes the bursts, and is compared only at the end.
}
# What a mode's definition holds besides the model's rules.
EXTRA_RULES = {"total": {"scopes": ["eu"]}}
WATCHED_MODES = ("best", "last", "total")
WATCHED_BOARDS = [*((mode, "global") for mode in WATCHED_MODES), ("total", "eu")]
ALL_BOARDS = [*WATCHED_BOARDS, ("flood", "global")]

PLAYERS_PER_MODE = 12
# Players who never move. The first board is then rebuilt by the background worker, and the second
# is also too large to be read whole from PostgreSQL meanwhile.
CROWDS = {"last": 1_100, "total": 20_100}
# Events are dated from here, long before any ban, so a decision sent again has the same effect.
START = datetime(2020, 1, 1, tzinfo=UTC)


def definition(mode_id):
    mode = MODES[mode_id]
    tiebreaks = [{"name": f"t{n}", "order": each} for n, each in enumerate(mode.tiebreak_orders)]
    rules = {"policy": mode.policy, "order": mode.order, "tiebreaks": tiebreaks}
    return rules | {"schedules": [{"every": "all-time"}]} | EXTRA_RULES.get(mode_id, {})


def board_path(board):
    mode, scope = board
    return f"/v1/boards/{GAME}:{mode}:current:{scope}"


def active_players(mode):
    return [f"{mode}-{number}" for number in range(PLAYERS_PER_MODE)]


def idle_player(mode):
    """Sends one event, so only a repair can put their entry right once it is altered."""
    return f"{mode}-idle"


def crowd():
    """Most are behind the active players, and a few among them."""
    return [
        Event(f"crowd-{mode}-{n}", mode, f"crowd-{mode}-{n}", (score,), START)
        for mode, size in CROWDS.items()
        for n in range(size)
        for score in [10 + n // 2 if MODES[mode].order == "asc" else 100 - 5 * (n // 2)]
    ]


def crowd_player(chance: random.Random, mode):
    """On a board with no crowd, someone who is unranked."""
    return f"crowd-{mode}-{chance.randrange(CROWDS.get(mode, 1))}"


def friends_of_first(mode):
    """Whom the mode's first active player lists."""
    return [*active_players(mode)[1:5], idle_player(mode), f"crowd-{mode}-0", f"crowd-{mode}-999"]


def event(chance: random.Random, mode, player, number):
    """A player's next event. Most change their entry; some are worse, late or tied."""
    score = number + chance.randint(1, 6) if mode == "best" else chance.randint(1, 20)
    tiebreaks = [chance.randint(0, 2) for _ in MODES[mode].tiebreak_orders]
    at = START + timedelta(seconds=number + chance.choice([5, 5, 5, 0]))
    scope = chance.choice(["global", *EXTRA_RULES.get(mode, {}).get("scopes", [])])
    return Event(f"{player}.{number}", mode, player, (score, *tiebreaks), at, scope)


def body(event):
    sent = {"eventId": event.id, "modeId": event.mode, "playerId": event.player}
    sent |= {"score": event.columns[0], "achievedAt": event.at.isoformat()}
    if event.columns[1:]:
        sent["tiebreaks"] = list(event.columns[1:])
    return sent if event.scope == "global" else sent | {"scopeId": event.scope}
