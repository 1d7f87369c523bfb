"""Adds verifying and rebuilding to a board's page, since those are this package's work."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.views.decorators.http import require_POST

from boards import confirmation
from boards.models import Board
from boards.screen_kit import staff
from boards.screen_kit.confirming import posted_token, reporting_problems
from boards.screen_kit.screen import Route
from console.screens import attention
from console.screens import boards as screen
from scoring import tasks
from scoring.models import Upkeep
from scoring.verifying import upkeep

PERMISSION = "boards.change_season"
PROGRESS_REFRESH_SECONDS = 1
DRIFT_SHOWN = 3

admin.site.unregister(Board)


@admin.register(Board)
class BoardScreen(screen.BoardScreen):
    def routes(self) -> list[Route]:
        ask = Route("<int:pk>/upkeep/", "upkeep", require_POST(self.ask), PERMISSION)
        return [*super().routes(), ask]

    def page(
        self, request: HttpRequest, template: str, title: str, **context: Any
    ) -> TemplateResponse:
        address = context.get("address")
        boards = self.get_queryset(request)
        board = (
            address and boards.filter(season=address.season.id or 0, scope=address.scope).first()
        )
        if not board:
            return super().page(request, template, title, **context)
        asked = Upkeep.objects.filter(board=board).first()
        context["upkeep"] = {
            "board": board,
            "asked": asked,
            "token": confirmation.token(upkeep.facts_of(asked)),
            "drift": attention.recent_drift(request).filter(board=board)[:DRIFT_SHOWN],
            "may_ask": self.may(request, PERMISSION),
        }
        response = super().page(request, template, title, **context)
        # Others, and whoever is looking something up, are not interrupted.
        is_watched = asked and asked.actor == staff.actor(request) and not request.GET
        if asked and is_watched and asked.finished_at is None:
            response["Refresh"] = PROGRESS_REFRESH_SECONDS
        return response

    def ask(self, request: HttpRequest, pk: int) -> HttpResponse:
        board = self.find(request, pk)
        with reporting_problems(request):
            job = request.POST.get("job", "")
            upkeep.ask(staff.actor(request), board, job, posted_token(request))
        for size_class in (upkeep.SMALL, upkeep.LARGE):
            tasks.keep_up.wake_soon(size_class, gap_seconds=0)
        return redirect("admin:boards_board_detail", str(board))
