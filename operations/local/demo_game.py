"""The demo game: its modes, its made-up players, and what a match between them sends."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import product

GAME = "arena-clash"
PATH = f"/v1/games/{GAME}"
TITLE = "Arena Clash"
SERVER_KEY = "demo-server-key"
MANAGER_KEY = "demo-manager-key"
PLAYER_COUNT = 300
LADDER = "brawl"  # The site's root features the first public mode, by ID.

MONTHLY_AND_ALL_TIME = [{"every": "month"}, {"every": "all-time"}]
SOLO_SCHEDULES = [
    {
        "every": "month",
        "rewards": [
            {"id": "champion", "toRank": 1, "reward": {"coins": 5000, "skin": "golden-armour"}},
            {"id": "top-ten", "fromRank": 2, "toRank": 10, "reward": {"coins": 1500}},
            {"id": "top-tenth", "topPercent": 10, "reward": {"coins": 300}},
            {"id": "eu-champion", "toRank": 1, "scope": "eu", "reward": {"banner": "europe"}},
            {"id": "na-champion", "toRank": 1, "scope": "na", "reward": {"banner": "americas"}},
        ],
    },
    {"every": "week", "rewards": [{"id": "podium", "toRank": 3, "reward": {"coins": 500}}]},
    {"every": "day", "rewards": [{"id": "winner", "toRank": 1, "reward": {"coins": 100}}]},
    {"every": "all-time"},
]
MODES = {
    # A board of ratings keeps changing its order, where best scores and totals soon settle.
    LADDER: {
        "title": "Ranked brawl",
        "policy": "latest",
        "public": True,
        "schedules": MONTHLY_AND_ALL_TIME,
        "countryBoards": True,
    },
    "solo": {
        "title": "Solo arena",
        "policy": "highest",
        "public": True,
        "schedules": SOLO_SCHEDULES,
        "scopes": ["eu", "na"],
        "countryBoards": True,
        "checks": {"minScore": 0, "maxScore": 15_000},
    },
    "time-trial": {
        "title": "Canyon time trial",
        "policy": "fastest",
        "public": True,
        "decimals": 3,
        "checks": {"minScore": 60},
        "schedules": MONTHLY_AND_ALL_TIME,
    },
    "xp": {
        "title": "Experience",
        "policy": "cumulative",
        "public": True,
        "schedules": MONTHLY_AND_ALL_TIME,
    },
}

# Each region's countries, with their share of its players.
COUNTRIES = {
    "eu": {"DE": 9, "GB": 8, "FR": 7, "PL": 5, "ES": 4, "IT": 4, "SE": 3, "NL": 3, "FI": 2},
    "na": {"US": 28, "CA": 6, "MX": 5, "BR": 6},
}
HANDLE_STARTS = (
    *("Neon", "Rusty", "Silent", "Turbo", "Frost", "Pixel", "Lucky", "Cosmic", "Feral", "Hyper"),
    *("Sleepy", "Toxic", "Lunar", "Salty", "Iron", "Glitch", "Sneaky", "Molten", "Zero", "Wobbly"),
)
HANDLE_ENDS = (
    *("Otter", "Wraith", "Noodle", "Falcon", "Badger", "Comet", "Goblin", "Mantis", "Waffle"),
    *("Viper", "Golem", "Panda", "Rocket", "Kraken", "Moth", "Cactus", "Yeti", "Pickle", "Lynx"),
)
MAPS = ("foundry", "skyline", "glacier", "old-harbour", "reactor")

Event = dict[str, object]


@dataclass(frozen=True)
class Player:
    id: str
    name: str
    country: str
    region: str
    skill: float  # In standard deviations from the average player.
    keenness: float  # How often the player joins a match, relative to the others.


@cache
def players() -> list[Player]:
    """The players are the same on every run, so a restart carries on with those on the boards."""
    rng = random.Random(GAME)
    handles = rng.sample(list(product(HANDLE_STARTS, HANDLE_ENDS)), PLAYER_COUNT)
    roster = []
    for number, (start, end) in enumerate(handles, start=1001):
        region = rng.choice(list(COUNTRIES))
        [country] = rng.choices(list(COUNTRIES[region]), list(COUNTRIES[region].values()))
        name = rng.choice(
            [
                start + end,
                start + end,
                f"{start}_{end}".lower(),
                f"{start}{end}{rng.randint(2, 99)}",
            ]
        )
        skill = rng.gauss(0, 1)
        keenness = rng.lognormvariate(0.3 * skill, 0.6)
        roster.append(Player(f"p{number}", name, country, region, skill, keenness))
    return roster


def friendships() -> dict[str, set[str]]:
    """Friendships are mutual, and mostly between players from one country."""
    rng = random.Random(GAME)
    friends: dict[str, set[str]] = {player.id: set() for player in players()}
    for player in players():
        others = [other for other in players() if other is not player]
        closeness = [12 if other.country == player.country else 1 for other in others]
        for friend in rng.choices(others, closeness, k=rng.randint(1, 8)):
            friends[player.id].add(friend.id)
            friends[friend.id].add(player.id)
    return friends


def play_match(rng: random.Random, match_id: str, ended_at: datetime) -> list[Event]:
    """An arena match or a race between players of one region, and the experience it earns."""
    region = rng.choice(list(COUNTRIES))
    queue = [player for player in players() if player.region == region]
    keenness = [player.keenness for player in queue]
    lobby = dict.fromkeys(rng.choices(queue, keenness, k=rng.randint(4, 8)))
    form = {player: player.skill + rng.gauss(0, 0.7) for player in lobby}
    arena = rng.choice(MAPS) if rng.random() < 0.7 else None
    events = []
    for place, player in enumerate(sorted(form, key=form.__getitem__, reverse=True), start=1):
        finished_at = ended_at - timedelta(milliseconds=rng.randrange(1000))
        result = partial(
            event, match_id, player, at=finished_at, playerName=player.name, country=player.country
        )
        if arena:
            metadata = {"map": arena, "place": place}
            events.append(result("solo", points(form[player]), scopeId=region, metadata=metadata))
        else:
            events.append(result("time-trial", f"{71 + 24 * 0.7 ** form[player]:.3f}"))
        events.append(result("xp", 50 + 25 * (len(lobby) - place)))
    return events


def points(form: float) -> int:
    return 5 * max(20, round(1000 + 260 * form))


def play_brawl(rng: random.Random, match_id: str, ended_at: datetime) -> list[Event]:
    """Rates two of the top seven players, one from the rest of the top thirty, and one other."""
    best = by_skill()
    lobby = [*rng.sample(best[:7], 2), rng.choice(best[7:30]), rng.choice(best[30:])]
    return [rating(rng, match_id, player, ended_at) for player in lobby]


def rating(rng: random.Random, match_id: str, player: Player, at: datetime) -> Event:
    """The noise is larger than the gap between neighbours, so they keep trading places."""
    score = round(2900 - 30 * by_skill().index(player) ** 0.7 + rng.gauss(0, 35))
    return event(match_id, player, LADDER, score, at)


def event(
    match_id: str, player: Player, mode: str, score: int | str, at: datetime, **fields: object
) -> Event:
    return {
        "eventId": f"{match_id}-{player.id}-{mode}",
        "modeId": mode,
        "playerId": player.id,
        "score": score,
        "achievedAt": at.isoformat(),
        "producerId": f"{player.region}-arena-server",
        **fields,
    }


@cache
def by_skill() -> list[Player]:
    return sorted(players(), key=lambda player: -player.skill)
