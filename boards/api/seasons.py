from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import Meta

from boards import names
from boards.access.limits import Limits
from boards.access.permissions import MANAGERS, READERS, GuardedView
from boards.api.modes import no_such_mode
from boards.catalog import catalog
from boards.models import Season
from boards.reads.address import find_season, readable_mode
from boards.rules import seasons
from boards.rules.rulebook import Period, Rulebook
from leaderboard_site.http import shapes
from leaderboard_site.http.messages import ApiRequest, Reply, reply
from leaderboard_site.http.openapi import describe
from leaderboard_site.http.problems import Problem
from leaderboard_site.http.shapes import Shape
from leaderboard_site.stores.postgres import management


class SeasonAnswer(Shape, omit_defaults=True):
    season_id: str
    state: str
    starts_at: datetime | None
    ends_at: datetime | None
    every: str
    max_attempts: int | None = None
    requires_entry: bool = False

    @classmethod
    def of(cls, book: Rulebook, season: Period, now: datetime) -> "SeasonAnswer":
        state = book.state(season, now)
        terms = (season.max_attempts, season.requires_entry)
        return cls(season.slug, state, season.starts_at, season.ends_at, season.every, *terms)


class SeasonsAnswer(Shape):
    seasons: list[SeasonAnswer]


class SeasonsQuery(shapes.Query):
    at: Annotated[names.Time, Meta(description="Only the seasons that contain it.")] | None = None


class OneModeView(GuardedView):
    readers = READERS
    writers = MANAGERS

    async def rulebook(self, game: str, mode: str) -> Rulebook:
        book = await readable_mode(self.viewer, game, mode)
        if book is None:
            raise no_such_mode(game, mode)
        return book

    async def season(self, game: str, mode: str, season: str) -> tuple[Rulebook, Period]:
        book = await self.rulebook(game, mode)
        found = await find_season(book, season, datetime.now(UTC))
        if found is None:
            raise Problem("not_found", f"{book} has no season {season}.")
        return book, found


class SeasonsView(OneModeView):
    keeps_to = Limits.MODES_AND_SCOPES

    @describe("listSeasons", "A mode's seasons", {200: SeasonsAnswer}, query=SeasonsQuery)
    async def get(self, request: ApiRequest, game: str, mode: str) -> Reply:
        """The newest first."""
        now = datetime.now(UTC)
        book = await self.rulebook(game, mode)
        if at := request.query(SeasonsQuery).at:
            drawn = book.seasons_at(names.time("at", at))
            found = [await find_season(book, each.slug, now) or each for each in drawn]
        else:
            rows: list[Season] = await management.run(
                list, Season.objects.filter(mode_id=book.mode_id)
            )
            known = {each.slug: each for each in [*book.seasons_at(now), *map(Period.of, rows)]}
            found = sorted(known.values(), key=lambda each: each.starts_at or names.EPOCH)[::-1]
        return reply(SeasonsAnswer([SeasonAnswer.of(book, season, now) for season in found]))


class SeasonView(OneModeView):
    keeps_to = Limits.MODES_AND_SCOPES

    @describe("getSeason", "One season, by ID or alias", {200: SeasonAnswer})
    async def get(self, request: ApiRequest, game: str, mode: str, season: str) -> Reply:
        return reply(SeasonAnswer.of(*await self.season(game, mode, season), datetime.now(UTC)))

    @describe(
        "putSeason",
        "Create or move a manual season",
        {200: SeasonAnswer, 201: SeasonAnswer},
        body=seasons.SeasonDates,
    )
    async def put(self, request: ApiRequest, game: str, mode: str, season: str) -> Reply:
        now = datetime.now(UTC)
        book = await self.rulebook(game, mode)
        sent: Any = await request.json()
        dates = shapes.convert(sent, seasons.SeasonDates)
        kept = [term for name, term in seasons.TERMS.items() if name not in sent]
        saved, created = await management.run(
            seasons.save_season, self.caller.actor, book.mode_id, season, dates, now, kept
        )
        catalog.forget()
        return reply(SeasonAnswer.of(book, Period.of(saved), now), 201 if created else 200)
