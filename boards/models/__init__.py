from boards.models.audit import AuditEntry
from boards.models.games import ApiKey, Game, Role, StaffAccess
from boards.models.modes import Mode, Season, SeasonState
from boards.models.players import Friendship, Player, PlayerChange, Visibility
from boards.models.standings import Board, Standing

__all__ = [
    "ApiKey",
    "AuditEntry",
    "Board",
    "Friendship",
    "Game",
    "Mode",
    "Player",
    "PlayerChange",
    "Role",
    "Season",
    "SeasonState",
    "StaffAccess",
    "Standing",
    "Visibility",
]
