"""A board's address, `game:mode:season:scope`. It is parsed and printed here and nowhere else."""

import msgspec

from boards import names
from foundation.http.problems import Problem

CURRENT = "current"


class BoardId(msgspec.Struct, frozen=True):
    """A parsed ID. Its season may be an alias, and its board may not exist: see `resolve`."""

    game: str
    mode: str
    season: str = CURRENT
    scope: str = names.GLOBAL
    # With the scope `league`, this names the player whose group is meant: `…:league:PLAYER`.
    player: str = ""

    @classmethod
    def parse(cls, text: str, default_scope: str = names.GLOBAL) -> "BoardId":
        match text.split(":", 4):
            case [game, mode]:
                return cls(game, mode, CURRENT, default_scope)
            case [game, mode, season]:
                return cls(game, mode, season, default_scope)
            case [_, _, _, _] | [_, _, _, names.LEAGUE, _] as parts:
                return cls(*parts)
        detail = "A board ID is game:mode, then :season and :scope if wanted."
        raise Problem("board_not_found", detail)

    @classmethod
    def parse_for_page(cls, text: str) -> "BoardId":
        """A page's links repeat the ID, so every part must have the form of a real one."""
        if not all(map(names.SLUG.fullmatch, text.split(":"))):
            raise Problem("board_not_found", "This is no board ID.")
        return cls.parse(text)

    def __str__(self) -> str:
        text = f"{self.game}:{self.mode}:{self.season}:{self.scope}"
        return f"{text}:{self.player}" if self.player else text

    @property
    def short(self) -> str:
        """The ID as text, leaving out the scope if it is `global`."""
        return str(self).removesuffix(f":{names.GLOBAL}")

    @property
    def within_game(self) -> str:
        return str(self).removeprefix(f"{self.game}:")

    def with_scope(self, scope: str, player: str = "") -> "BoardId":
        return msgspec.structs.replace(self, scope=scope, player=player)


def game_in(text: str) -> str:
    """The game that a board ID names, even if the rest of it is malformed."""
    return text.partition(":")[0]
