import asyncio
import contextlib
from datetime import UTC, datetime
from typing import Literal, TypeVar

from django.db.models import Model, QuerySet

from boards.access.limits import Limits
from boards.access.permissions import KEYS
from boards.api import modes
from boards.api.seasons import OneModeView, SeasonAnswer
from boards.catalog import catalog
from boards.models import Revision, Season
from boards.results import revisions
from boards.rules.rulebook import ARCHIVED, FINAL, FINALIZED, Period
from leaderboard_site.http import shapes
from leaderboard_site.http.messages import ApiRequest, Reply, reply
from leaderboard_site.http.openapi import describe
from leaderboard_site.http.shapes import Shape
from leaderboard_site.stores.postgres import management
from scoring import deletion
from scoring.seasons import tasks, transitions

Row = TypeVar("Row", bound=Model)

WAIT_SECONDS = 2


class Transition(Shape):
    to: Literal["scheduled", "open", "closed", "review", "finalized", "archived"]
    reason: str = ""


class RevisionRequest(Shape):
    reason: str
    use_current_rewards: bool = False


class RevisionsAnswer(Shape):
    revisions: list[revisions.RevisionAnswer]


class DeleteQuery(shapes.Query):
    confirm: str | None = None


class TransitionsView(OneModeView):
    @describe(
        "transitionSeason",
        "Move a season to its next state",
        {200: SeasonAnswer, 202: SeasonAnswer},
        body=Transition,
    )
    async def post(self, request: ApiRequest, game: str, mode: str, season: str) -> Reply:
        """202 means that finalizing or archiving has begun, and will finish by itself."""
        book, period = await self.season(game, mode, season)
        asked = shapes.convert(await request.json(), Transition)
        row = await management.run(
            transitions.transition,
            self.caller.actor,
            book.mode_id,
            period.slug,
            asked.to,
            asked.reason,
            datetime.now(UTC),
        )
        done = Season.objects.filter(id=row.id)
        if asked.to == FINALIZED:
            done = done.filter(state__in=FINAL)
        elif asked.to == ARCHIVED:
            done = done.filter(next_step_at=None)
        finished = await _soon(done)
        answer = SeasonAnswer.of(book, Period.of(finished or row), datetime.now(UTC))
        return reply(answer, 200 if finished else 202)


class RevisionsView(OneModeView):
    readers = KEYS
    keeps_to = Limits.MODES

    @describe("listRevisions", "A final season's revisions", {200: RevisionsAnswer})
    async def get(self, request: ApiRequest, game: str, mode: str, season: str) -> Reply:
        _, period = await self.season(game, mode, season)
        rows = Revision.objects.filter(season_id=period.id or 0)
        return reply(
            RevisionsAnswer(await management.run(lambda: [*map(revisions.describe, rows)]))
        )

    @describe(
        "reviseSeason",
        "Finalize a season again",
        {201: revisions.RevisionAnswer, 202: None},
        body=RevisionRequest,
    )
    async def post(self, request: ApiRequest, game: str, mode: str, season: str) -> Reply:
        """The reward tiers stay as they were, unless `useCurrentRewards` takes the mode's."""
        book, period = await self.season(game, mode, season)
        asked, actor = shapes.convert(await request.json(), RevisionRequest), self.caller.actor
        row = await management.run(
            lambda: transitions.request_revision(
                actor,
                book.mode_id,
                period.slug,
                asked.reason,
                datetime.now(UTC),
                use_current_rewards=asked.use_current_rewards,
            )
        )
        made = await _soon(Revision.objects.filter(season=row, number=row.revision + 1))
        return (
            reply(await management.run(revisions.describe, made), 201)
            if made
            else Reply(202, b"", ())
        )


class ModeView(modes.ModeView):
    """Adds deleting, which reaches into this package's tables."""

    @describe(
        "deleteMode", "Delete a mode and all its scores", {200: modes.ModeAnswer}, query=DeleteQuery
    )
    async def delete(self, request: ApiRequest, game: str, mode: str) -> Reply:
        """`confirm` must repeat the mode's ID. The answer is the rules that it had."""
        found, confirmation = await self.mode(game, mode), request.query(DeleteQuery).confirm
        await management.run(deletion.delete_mode, self.caller.actor, found.id, confirmation)
        catalog.forget()
        tasks.purge.wake_soon(gap_seconds=0)
        return reply(modes.ModeAnswer.of(game, found))


async def _soon(rows: QuerySet[Row]) -> Row | None:
    """The first of the rows, if a worker brings one about in a moment."""
    found = None
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(WAIT_SECONDS):
            while (found := await management.run(rows.all().first)) is None:
                tasks.hurry()
                await asyncio.sleep(0.02)
    catalog.forget()
    return found
