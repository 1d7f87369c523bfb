"""Where a season stands at one moment, as pages show it."""

from dataclasses import dataclass
from datetime import datetime

from boards import names
from boards.models import Board, Season
from boards.rules.rulebook import CLOSED, OPEN, SCHEDULED, Rulebook, SeasonInfo


@dataclass
class SeasonNow:
    rulebook: Rulebook
    season: SeasonInfo
    now: datetime
    global_board: Board | None = None

    @property
    def state(self) -> str:
        return self.rulebook.state(self.season, self.now)

    @property
    def board_id(self) -> str:
        return str(self.rulebook.board_id(self.season.slug))

    @property
    def countdown(self) -> tuple[str, datetime] | None:
        """The next change of state that the clock will bring, and its time."""
        starts_at, ends_at = self.season.starts_at, self.season.ends_at
        if self.state == SCHEDULED and starts_at:
            return "Opens", starts_at
        if self.state == OPEN and ends_at:
            return "Closes", ends_at
        if (
            self.state == CLOSED
            and ends_at
            and (until := self.rulebook.end_of_late_window(ends_at))
        ):
            return "Review", until
        return None

    @property
    def percent_elapsed(self) -> int | None:
        starts_at, ends_at = self.season.starts_at, self.season.ends_at
        if starts_at is None or ends_at is None:
            return None
        return max(0, min(100, int(100 * ((self.now - starts_at) / (ends_at - starts_at)))))


def of_rows(seasons: list[Season], now: datetime) -> list[SeasonNow]:
    boards = Board.objects.filter(season__in=seasons, scope=names.GLOBAL)
    by_season = {board.season_id: board for board in boards}
    return [
        SeasonNow(Rulebook(season.mode, []), SeasonInfo.of(season), now, by_season.get(season.id))
        for season in seasons
    ]
