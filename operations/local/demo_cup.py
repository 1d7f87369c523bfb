"""The demo's mode with manual seasons: one is final, one waits in review, and one is open."""

import random
import time
from datetime import datetime, timedelta

from operations.local import demo_game
from operations.local.api_client import ApiClient, ApiError
from operations.local.demo_game import PATH

MODE = "cup"
SEASON_LENGTH = timedelta(days=14)
ENTRANTS = 80
MAX_EVENTS_PER_MINUTE = 5
FINALIZING_SECONDS = 30
# Each season, and the steps that are taken by hand once it has its results.
SEASONS = {"S1": ["review", "finalized"], "S2": ["review"], "S3": []}
REASONS = {"review": "Every result is in.", "finalized": "The winners have been checked."}
STATES = ["open", "closed", "review", "finalized", "archived"]

RULES = {
    "title": "Champions cup",
    "policy": "highest",
    "public": True,
    "checks": {"maxEventsPerMinute": MAX_EVENTS_PER_MINUTE},
    "schedules": [
        {
            "every": "manual",
            "reviewTop": 3,
            "rewards": [
                {"id": "champion", "toRank": 1, "reward": {"coins": 10000, "title": "Champion"}},
                {"id": "podium", "fromRank": 2, "toRank": 3, "reward": {"coins": 4000}},
                {"id": "finalist", "fromRank": 4, "toRank": 8, "reward": {"coins": 1000}},
                {"id": "top-quarter", "topPercent": 25, "reward": {"crate": "silver"}},
            ],
        }
    ],
}


def play_seasons(manager: ApiClient, now: datetime) -> None:
    """Carries on from wherever an earlier run stopped."""
    mode = f"{PATH}/modes/{MODE}"
    # Seasons that have ended take results only inside the late window.
    manager.call("PUT", mode, {"lateWindowSeconds": 365 * 86400})
    known = {each["seasonId"]: each for each in manager.call("GET", f"{mode}/seasons")["seasons"]}
    yesterday = now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=1)
    starts_at = yesterday - 2 * SEASON_LENGTH
    for season_id, steps in SEASONS.items():
        path = f"{mode}/seasons/{season_id}"
        dates = {
            "startsAt": starts_at.isoformat(),
            "endsAt": (starts_at + SEASON_LENGTH).isoformat(),
        }
        season = known.get(season_id) or manager.call("PUT", path, dates)
        starts_at = datetime.fromisoformat(season["startsAt"])
        if season["state"] in ("open", "closed"):
            manager.submit(_results(season_id, starts_at))
        for step in steps:
            if STATES.index(season["state"]) >= STATES.index(step):
                continue
            if step == "finalized":
                _finalize(manager, path)
            else:
                manager.call("POST", f"{path}/transitions", {"to": step, "reason": REASONS[step]})
        starts_at += SEASON_LENGTH
    manager.call("PUT", mode, {"lateWindowSeconds": 3600})


def _finalize(manager: ApiClient, season: str) -> None:
    """Dismisses the winners' cases, which open in the background, until the season finalizes."""
    deadline = time.monotonic() + FINALIZING_SECONDS
    step = {"to": "finalized", "reason": REASONS["finalized"]}
    while manager.call("GET", season)["state"] == "review" and time.monotonic() < deadline:
        for case in manager.call("GET", f"{PATH}/cases?state=open&modeId={MODE}")["cases"]:
            fair = {"action": "dismiss", "caseId": case["caseId"], "reason": "The replay is fair."}
            manager.call("POST", f"{PATH}/decisions", fair)
        try:
            manager.call("POST", f"{season}/transitions", step)
        except ApiError as error:
            if error.status != 409:
                raise
        time.sleep(0.1)


def _results(season_id: str, starts_at: datetime) -> list[demo_game.Event]:
    """The events are the same on every run, so sending them again counts nothing twice."""
    rng = random.Random(season_id)
    events = []
    for player in rng.sample(demo_game.players(), ENTRANTS):
        score = demo_game.points(player.skill + rng.gauss(0, 0.7))
        at = starts_at + timedelta(seconds=rng.randrange(86400))
        events.append(demo_game.event(season_id, player, MODE, score, at))
    return events
