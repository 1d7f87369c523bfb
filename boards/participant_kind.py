from enum import StrEnum


class ParticipantKind(StrEnum):
    """What a board ranks. A player and a team may have the same ID, but never the same row ID."""

    PLAYER = "player"
    TEAM = "team"

    def as_player_and_team(self, participant_id: str | None) -> tuple[str | None, str | None]:
        """Returns an answer's `playerId` and `teamId`, one of which is None."""
        return (None, participant_id) if self is self.TEAM else (participant_id, None)
