from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta

from boards import names
from boards.access import tokens
from boards.access.limits import Limits
from boards.access.permissions import KEYS_AND_PLAYERS, SERVERS, GuardedView
from boards.profiles import players
from boards.profiles.players import PlayerAnswer
from boards.reads import friends
from foundation.http import shapes
from foundation.http.messages import ApiRequest, Reply, reply
from foundation.http.openapi import describe
from foundation.http.problems import Problem
from foundation.http.shapes import Shape
from foundation.stores.postgres import management


class FriendsListAnswer(Shape):
    friend_ids: list[str]


class TokenRequest(Shape):
    ttl_seconds: Annotated[int, Meta(ge=1, le=tokens.MAX_TTL_SECONDS)] = tokens.DEFAULT_TTL_SECONDS


class TokenAnswer(Shape):
    token: str
    expires_at: datetime


class OnePlayerView(GuardedView):
    readers = KEYS_AND_PLAYERS
    writers = SERVERS

    def own(self, player: str) -> str:
        """The player in the path, whom a token may name only if it is theirs."""
        if self.caller.player_id not in (None, player):
            raise Problem("forbidden", "A player token reads only its own player.")
        return names.opaque_id("playerId", player)


class PlayerView(OnePlayerView):
    keeps_to = Limits.MODES_AND_SCOPES

    @describe("getPlayer", "A player's profile", {200: PlayerAnswer})
    async def get(self, request: ApiRequest, game: str, player: str) -> Reply:
        found = await management.run(players.find_player, self.caller.game_id, self.own(player))
        return reply(PlayerAnswer.of(found))

    @describe(
        "putPlayer",
        "Create or update a player",
        {200: PlayerAnswer, 201: PlayerAnswer},
        body=players.Profile,
    )
    async def put(self, request: ApiRequest, game: str, player: str) -> Reply:
        profile = shapes.convert(await request.json(), players.Profile)
        saved, created = await management.run(
            players.save_player, self.caller.game_id, self.own(player), profile, datetime.now(UTC)
        )
        return reply(PlayerAnswer.of(saved), 201 if created else 200)


class FriendListView(OnePlayerView):
    keeps_to = Limits.MODES_AND_SCOPES

    @describe("getFriendList", "Whom a player lists", {200: FriendsListAnswer})
    async def get(self, request: ApiRequest, game: str, player: str) -> Reply:
        listed = await friends.listed_by(self.caller.game_id, self.own(player))
        return reply(FriendsListAnswer([friend.decode() for friend in sorted(listed)]))

    @describe(
        "putFriendList", "Replace a friend list", {200: FriendsListAnswer}, body=players.FriendList
    )
    async def put(self, request: ApiRequest, game: str, player: str) -> Reply:
        listed = shapes.convert(await request.json(), players.FriendList)
        saved = await management.run(
            players.replace_friends, self.caller.game_id, self.own(player), listed
        )
        return reply(FriendsListAnswer(sorted(saved)))


class TokensView(OnePlayerView):
    keeps_to = Limits.MODES_AND_SCOPES

    @describe("mintToken", "Mint a player token", {200: TokenAnswer}, body=TokenRequest)
    async def post(self, request: ApiRequest, game: str, player: str) -> Reply:
        ttl_seconds = shapes.convert(await request.json(), TokenRequest).ttl_seconds
        minted = tokens.mint(game, self.caller.key_prefix, self.own(player), ttl_seconds)
        return reply(TokenAnswer(*minted))
