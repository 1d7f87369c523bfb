"""A player's place in a league."""

from api.players import OnePlayerView
from api.seasons import OneModeView
from boards import names
from boards.access import limits
from boards.access.limits import Limits
from boards.reads import groups
from boards.reads.address import Address
from foundation.http.messages import ApiRequest, Reply, reply
from foundation.http.openapi import describe
from foundation.http.shapes import Shape


class LeaguePlaceAnswer(Shape):
    """`boardId` is null until the player joins a group, and `nextTier` until the rollover."""

    season_id: str
    tier: str | None
    board_id: str | None
    next_tier: str | None


class LeaguePlaceView(OnePlayerView, OneModeView):
    enforces = Limits.MODES_AND_SCOPES

    @describe("getLeaguePlace", "A player's tier and group in a season", {200: LeaguePlaceAnswer})
    async def get(self, request: ApiRequest, player: str) -> Reply:
        player_id = self.allowed(player)
        limits.check_scope(self.caller, names.LEAGUE)
        rulebook, season_info = await self.season()
        tier, scope, next_tier = await groups.seat_of(rulebook, season_info, player_id)
        board_id = Address.of(rulebook, season_info, scope).board_id if scope else None
        return reply(LeaguePlaceAnswer(season_info.slug, tier, board_id, next_tier))
