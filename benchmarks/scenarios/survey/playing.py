"""What game servers and players call. Each round's submits leave no read a cached version."""

import random

from benchmarks.flowrank import GAME
from benchmarks.population import FRIENDS, player_uuid
from benchmarks.scenarios.survey import crowd
from benchmarks.scenarios.survey.crowd import ARENA, CUP, GATE, any_score, event
from benchmarks.scenarios.survey.loading import SOCIABLE
from benchmarks.scenarios.survey.timing import Survey
from benchmarks.scratch import SEASON

BUSY_ID = player_uuid(crowd.BUSY[0])
POPULAR_ID = player_uuid(crowd.POPULAR)
FINAL = f"{GAME}:{CUP}:{SEASON}"
BOARDS = {"live": f"{GAME}:{ARENA}", "final": FINAL}


async def submit(survey: Survey, turn: int) -> None:
    def anyones() -> dict[str, object]:
        return event(ARENA, random.randrange(crowd.FIRST_ORDINARY, survey.crowd.size), any_score())

    sent = anyones()
    await survey.call("submitScore", "", sent, expect=(202,))
    await survey.call("submitScore", "a duplicate", sent, expect=(202,))
    for count in (100, 1_000):
        await survey.settle()
        await survey.call("submitScores", f"{count}", {"events": [anyones() for _ in range(count)]})
    await survey.settle()
    better = event(ARENA, crowd.BUSY[0], crowd.MAX_SCORE - 100 + turn)
    await survey.call("submitScore", "waited", better, query={"wait": "true"}, expect=(200, 202))
    await survey.settle()
    await survey.call("getEvent", event=sent["eventId"])
    await survey.call("listEvents")
    await survey.call("listEvents", "1000", query={"limit": 1_000})
    await survey.call("listEvents", "a busy player's", query={"playerId": BUSY_ID})
    await survey.call("listEvents", "none match", query={"playerId": BUSY_ID, "modeId": GATE})


async def read_boards(survey: Survey, turn: int) -> None:
    for kind, board in BOARDS.items():
        await read_board(survey, kind, board, turn)
    await read_small_boards(survey, "final", turn)
    country = f"{GAME}:{ARENA}:today:country-JP"
    await survey.call("getTop", "a country", board=country, viewer=survey.crowd.anyone())


async def read_small_boards(survey: Survey, kind: str, turn: int) -> None:
    boards = {
        "teams": f"{FINAL}:teams",
        "a roster": f"{FINAL}:team-clan-{turn}",
        "my group": f"{FINAL}:league",
    }
    for case, board in boards.items():
        viewer = survey.crowd.anyone()
        await survey.call(
            "getTop", f"{kind} {case}", board=board, viewer=viewer, query={"limit": 50}
        )


async def read_board(survey: Survey, kind: str, board: str, turn: int) -> None:
    people = survey.crowd

    async def read(
        operation: str, case: str = "", viewer: str = "", player: str = "", **query: object
    ) -> None:
        await survey.call(
            operation,
            f"{kind} {case}".strip(),
            board=board,
            viewer=viewer or people.anyone(),
            player=player,
            query=query,
        )

    await read("getTop")
    await read("getTop", "1000", limit=1_000)
    await read("getTop", "100 from a rank", limit=100, fromRank=random.randrange(1, 300))
    await read("getTop", "100 deep", limit=100, fromPlace=len(people.in_cup) // 2 + turn)
    await read("getRank", player=people.anyone())
    await read("getAround", player=people.anyone())
    await read("getAround", "radius 100", player=people.anyone(), radius=100)
    await read("getRanks", "100", ids=people.some(100))
    await read("getRankFor", score=any_score())
    await read("getDistribution")
    await read("getDistribution", "finest", percentiles=list(range(101)), bars=100)
    await read("getFriendsBoard", f"of {FRIENDS}", player_uuid(SOCIABLE[turn]))
    await read("getFriendsBoard", f"of {crowd.MOST_FRIENDS}", POPULAR_ID)


async def keep_players(survey: Survey, turn: int) -> None:
    anyone = survey.crowd.anyone()
    await survey.call("mintToken", player=anyone)
    await survey.call("getPlayer", player=anyone, viewer=anyone)
    await survey.call("getFriendList", f"of {crowd.MOST_FRIENDS}", player=POPULAR_ID)
    await survey.call("getLeaguePlace", player=anyone, viewer=anyone)
    for case, player in {"": anyone, "a busy player": BUSY_ID}.items():
        await survey.call("getPlayerStandings", case, player=player, viewer=player)
        await survey.call("getPlayerRewards", case, player=player, viewer=player)
        await survey.call("exportPlayer", case, player=player)
    for count in (FRIENDS, crowd.MOST_FRIENDS):
        friends = {"friendIds": survey.crowd.some(count)}
        await survey.call("putFriendList", f"of {count}", friends, player=anyone)
    await survey.call("putPlayer", "", {"name": crowd.name_of(-turn - 1)}, player=anyone)
    team = f"clan-{turn}"
    await survey.call("putTeam", "", {"name": crowd.name_of(turn)}, team=team, expect=(200, 201))
    await survey.call("getTeam", team=team, viewer=anyone)
    await survey.settle()


async def enter_tournament(survey: Survey, turn: int) -> None:
    player = crowd.FIRST_ORDINARY + turn
    player_id, attempt = player_uuid(player), event(GATE, player, 60_000)
    await survey.call("enterPlayer", mode=GATE, player=player_id)
    await survey.call("submitScore", "in a tournament", attempt, expect=(202,))
    await survey.settle()
    await survey.call("giveVerdict", "", {"valid": True}, event=attempt["eventId"])
    await survey.call("getEntrant", mode=GATE, player=player_id, viewer=player_id)
    await survey.call("listEntrants", mode=GATE)
    await survey.call("withdrawPlayer", mode=GATE, player=player_id)


PARTS = (submit, read_boards, keep_players, enter_tournament)
