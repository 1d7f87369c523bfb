"""Three weeks of a game, told through the API, the commands and the console.

It uses every table. A feature that stores something new adds a few lines here, and to `questions`.
"""

import asyncio
import tempfile
from datetime import UTC, datetime
from urllib.parse import urlencode

from django_otp.oath import totp

from boards import audit
from boards.models import Board
from console.sign_in import second_factor
from foundation.stores import redis
from scoring.consuming import aside, submitting
from tests.console import staff
from tests.moderation.calls import erase, finished, report, verdict
from tests.support.client import body_of
from tests.support.commands import new_key, printed_by
from tests.support.moderating import decide, open_cases, undo
from tests.support.seasons import SEASON, end_season, transition
from tests.support.stores import layout_of
from tests.upgrade.owed import wait_until_nothing_is_owed

START = datetime(2026, 6, 1, 10, tzinfo=UTC)
LATER = [datetime(2026, 6, day, 10, tzinfo=UTC) for day in (8, 10, 15, 17)]
PLAYERS = {"ava": "DE", "ben": "DE", "zoë": "FR", "明": "JP", "gone": "FR", "cheat": "US"}
CUP = "modes/cup/seasons/S7"
PRIZES = [
    {"id": "first", "toRank": 1, "reward": {"gems": 500}},
    {"id": "half", "topPercent": 50, "reward": {"badge": "bronze"}},
]
LEAGUE = {"tiers": ["bronze", "gold"], "groupSize": 4, "promote": 1, "relegate": 1}
MODES = {
    "solo": {
        "scopes": ["eu"],
        "countryBoards": True,
        "public": True,
        "tiebreaks": [{"name": "time", "order": "asc"}],
        "checks": {"maxScore": 1000},
    },
    "race": {"policy": "fastest", "decimals": 3, "ranking": "competition", "shards": 2},
    "rating": {"policy": "latest", "ranking": "dense", "verification": "external"},
    "war": {"policy": "cumulative", "teams": {"best": 2}},
    "weekly": {
        "policy": "cumulative",
        "timeZone": "Europe/Berlin",
        "schedules": [{"every": "week", "league": LEAGUE, "rewards": PRIZES}],
    },
    "cup": {"schedules": [{"every": "manual", "reviewTop": 1, "rewards": PRIZES}]},
}


def send(game, *events):
    assert {each["status"] for each in game.batch(list(events))} == {"accepted"}
    wait_until_nothing_is_owed()


def play(game, clock, receiver):
    """Gives what its users hold afterwards."""
    receiver.subscribe(game, "payouts")
    for mode, rules in MODES.items():
        game.mode(mode, **rules)
    game.put("teams/red", {"name": "Red Foxes"})
    for player, country in PLAYERS.items():
        game.player(player, name=player.title(), country=country)
    game.player("ben", visibility="friends")
    game.befriend("ava", "ben", "zoë", "gone", "stranger")
    game.befriend("ben", "ava")

    pruned = _round(game, 1)
    with tempfile.TemporaryDirectory() as directory:
        printed_by(
            "prune",
            "--before",
            datetime.now(UTC).isoformat(),
            "--export",
            directory,
            "--unarchived",
        )
    for number, moment in enumerate(LATER, 2):
        clock.move_to(moment)
        wait_until_nothing_is_owed()
        if moment.weekday() == 0:
            kept = _round(game, number)
    game.player("zoë", country="BE")
    _tournament(game)
    decision = _moderation(game)
    held = {"events": [pruned, kept], "decision": decision} | _credentials(game) | _staff(game)
    _upkeep(game, held["staff"])
    game.put("webhooks/payouts", {"url": receiver.url, "enabled": False})
    return held


def _round(game, number):
    """Everyone plays each running mode. Gives one of the events."""
    events = []
    for place, player in enumerate(PLAYERS):
        points = (place * 7 + number * 3) % 11
        solo = {"tiebreaks": [place], "metadata": {"round": number}, "producerId": f"m{number}"}
        events += [
            game.event(player, points * 10, scopeId="eu" if place < 3 else "global", **solo),
            game.event(player, f"6{points // 4}.125", modeId="race"),
            game.event(player, 2**55 + points, modeId="war", teamId=["red", "blue"][place % 2]),
            game.event(player, points, modeId="weekly"),
        ]
    rated = [game.event(player, -number, modeId="rating") for player in ("ava", "ben", "zoë")]
    send(game, *events, *rated)
    for event, is_valid in zip(rated[:2], (True, number == 1), strict=True):
        body_of(verdict(game, event["eventId"], is_valid), 200)
    wait_until_nothing_is_owed()
    return events[0]


def _tournament(game):
    """Reviewed, finalized, and then corrected, which makes a second revision."""
    game.put(CUP, {"startsAt": START.isoformat(), "maxAttempts": 3, "requiresEntry": True})
    for score, player in enumerate(PLAYERS):
        game.put(f"{CUP}/entrants/{player}", {})
        game.submit(player, score, modeId="cup", eventId=f"cup-{player}")
    for step in ("closed", "review"):
        body_of(transition(game, step, CUP), 200)
    wait_until_nothing_is_owed()
    (winner,) = open_cases(game)
    decide(game, "dismiss", caseId=winner["caseId"])
    wait_until_nothing_is_owed()
    body_of(transition(game, "finalized", CUP), 200, 202)
    wait_until_nothing_is_owed()
    decide(game, "invalidate", eventId="cup-cheat", correctFinal=True)
    wait_until_nothing_is_owed()


def _moderation(game):
    """Gives a decision that can still be undone, and would put `ava` back on 990."""
    sent = [("ava", 990), ("ben", 5000), ("zoë", 6000), ("明", 7000), ("cheat", 999)]
    send(game, *(game.event(p, s, tiebreaks=[0], eventId=f"odd-{p}") for p, s in sent))
    body_of(report(game, "ben", by=game.token("ava"), eventId="odd-ben"), 201)
    case = game.get("cases", playerId="ben")["cases"][0]["caseId"]
    body_of(game.call("POST", f"cases/{case}/notes", {"text": "See the replay."}), 201)
    decide(game, "correct", eventId="odd-zoë", score=600, headers={"Idempotency-Key": "once"})
    undo(game, decide(game, "approve", eventId="odd-明"))
    decide(game, "ban", playerId="cheat")
    finished(game, _invalidate_all_from(game, "m2"))
    erase(game, "gone")
    wait_until_nothing_is_owed()
    return decide(game, "invalidate", eventId="odd-ava")["decisionId"]


def _invalidate_all_from(game, producer):
    span = {"since": "2000-01-01T00:00:00Z", "until": "2100-01-01T00:00:00Z"}
    asked = {"action": "invalidate", "reason": "A bad build", "producerId": producer}
    return game.call("POST", "bulk-decisions", asked | span)


def _credentials(game):
    limited = new_key(game.id, "--role", "server", "--mode", "race", "--rate", "500")
    revoked = new_key(game.id, "--role", "server")
    printed_by("keys", "revoke", game.id, revoked)
    return {"limitedKey": limited, "revokedKey": revoked, "token": game.token("ava")}


def _staff(game):
    guarded, secret = staff.new_user(group="Moderators"), "12" * 20
    code = f"{totp(bytes.fromhex(secret)):06}"
    recovery_codes = second_factor.turn_on(audit.COMMAND_LINE, guarded, secret, code)
    return {
        "staff": staff.new_user(games=[game.id]).username,
        "password": staff.PASSWORD,
        "recoveryCodes": {guarded.username: recovery_codes[0]},
    }


def _upkeep(game, username):
    """Drift that a member of staff has had repaired, and a message that a consumer refused."""
    wait_until_nothing_is_owed()
    members = layout_of(game).members_key
    ((best, _),) = redis.client().zpopmin(members)
    redis.client().zadd(members, {b"\1" + best[1:]: 0})
    board = Board.objects.get(season__mode__slug="solo", scope="global")
    with staff.StaffClient(game.url, staff.User.objects.get(username=username)) as console:
        asked = console.post_form(f"boards/board/{board.id}/upkeep/", job="repair")
    assert asked.status_code == 302
    wait_until_nothing_is_owed()

    async def refuse(message):
        sender = await submitting.sender_of(game.keys["server"])
        return sender, [(message, *await submitting.take([message], sender))]

    aside.keep(
        *asyncio.run(refuse(submitting.Message("scores", 0, 7, START, b'{"playerId": "ava"}')))
    )


def questions(game):
    """The reads whose answers a later release must still give."""
    weeks = ["2026-W23", "2026-W24"]
    boards = [
        *("solo", "race", "rating", "war", "weekly", "cup:S7"),
        *("solo:all-time:eu", "solo:all-time:country-DE", "war:all-time:teams"),
        *("war:all-time:team-red", "weekly:current:league:ava"),
        *(f"weekly:{week}{scope}" for week in weeks for scope in ("", ":league-bronze-1")),
    ]
    cursor = urlencode({"cursor": game.top(limit=2)["nextCursor"]})
    reads = ["players/ben/rank", "around/zoë", "friends?playerId=ava", f"top?{cursor}"]
    seasons = [CUP, *(f"modes/weekly/seasons/{week}" for week in weeks)]
    paths = [
        *(f"{season}/{part}" for season in seasons for part in ("results", "rewards")),
        *(f"{CUP}/{part}" for part in ("revisions", "changes", "results?revision=1")),
        *(f"{CUP}/entrants/ava", "modes/weekly/seasons", f"{seasons[1]}/league/zoë"),
        *("players/ben/export", "players/cheat/export", "players/ava/standings", "teams/red"),
        *(f"cases/{case['caseId']}" for case in open_cases(game)),
        *("modes", "events?limit=25", "decisions", "bulk-decisions/1", "audit?action=decision"),
        *("webhooks", "webhooks/payouts/deliveries?limit=5"),
    ]
    return [
        *(f"/v1/boards/{game.id}:{board}/top" for board in boards),
        *(f"/v1/boards/{game.id}:solo/{read}" for read in reads),
        *(f"/v1/games/{game.id}/{path}" for path in paths),
    ]


def prepare_to_owe(game):
    """A second game, which is caught with work in every queue."""
    game.mode(schedules=[{"every": "manual", "rewards": PRIZES}])
    game.put(SEASON, {"startsAt": START.isoformat()})
    game.mode("total", policy="cumulative")
    game.mode("doomed")
    modes = ("solo", "total", "doomed")
    send(game, *(game.event(p, len(p), modeId=mode) for p in PLAYERS for mode in modes))
    send(game, game.event("cheat", 900, modeId="total", producerId="bad"))
    end_season(game, until="review")
    wait_until_nothing_is_owed()


def owe(game, receiver):
    """With the workers stopped. Gives the secret of the webhook that is owed a message."""
    secret = receiver.subscribe(game, "late", types=["rewards.granted"])
    body_of(game.call("POST", "webhooks/late/test"), 202)
    body_of(transition(game, "finalized"), 202)
    body_of(game.call("DELETE", "modes/doomed", confirm="doomed"), 200, 202)
    game.player("ava", name="Renamed")
    body_of(game.call("DELETE", "players/gone"), 202)
    body_of(_invalidate_all_from(game, "bad"), 202)
    game.batch([game.event(player, 10, modeId="total") for player in ("ava", "new")])
    return secret


def questions_on_owed_work(game):
    """None whose answer holds the time at which that work was done."""
    return [f"/v1/boards/{game.id}:{board}/top" for board in ("total", "solo:S7")]
