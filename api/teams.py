"""A team's name."""

from boards import names
from boards.access.limits import Limits
from boards.access.permissions import KEYS_AND_PLAYERS, SERVERS, GuardedView
from boards.profiles import teams
from foundation.http.messages import ApiRequest, Reply, reply
from foundation.http.openapi import describe
from foundation.http.shapes import Shape
from foundation.stores.postgres import management


class TeamAnswer(Shape):
    team_id: str
    name: str | None


class TeamView(GuardedView):
    readers = KEYS_AND_PLAYERS
    writers = SERVERS
    enforces = Limits.MODES_AND_SCOPES

    @describe("getTeam", "A team's name", {200: TeamAnswer})
    async def get(self, request: ApiRequest, team: str) -> Reply:
        found = await management.run(teams.find_team, self.caller.game_id, names.team_id(team))
        return reply(TeamAnswer(team, found.name))

    @describe("putTeam", "Create or rename a team", {200: TeamAnswer, 201: TeamAnswer})
    async def put(self, request: ApiRequest, team: str, body: teams.TeamProfile) -> Reply:
        saved, created = await management.run(
            teams.save_team, self.caller.game_id, names.team_id(team), body
        )
        return reply(TeamAnswer(team, saved.name), 201 if created else 200)
