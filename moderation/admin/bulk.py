"""Bulk decisions: the count first, progress after, and undoing one."""

from django.contrib import admin, messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from boards.admin.kit.fields import ReasonField
from boards.admin.kit.lists import GameFilter, log_page
from boards.admin.kit.screen import Route, Screen
from moderation import tasks
from moderation.admin import queue
from moderation.admin.bulk_forms import CasesForm, SenderForm
from moderation.admin.confirming import ShownFirstForm
from moderation.decisions import bulk, reads
from moderation.models import Bulk, Decision

PROGRESS_REFRESH_SECONDS = 1
UNDONE_SHOWN = 5


class BulkUndoForm(ShownFirstForm):
    reason = ReasonField()


@admin.register(Bulk)
class BulkScreen(Screen[Bulk]):
    def routes(self) -> list[Route]:
        return [
            Route("", "changelist", self.index),
            Route("add/", "add", self.by_sender, "add"),
            Route("cases/", "cases", self.on_cases, "add"),
            Route("<int:pk>/", "detail", self.detail),
            Route("<int:pk>/undo/", "undo", self.undo, "add"),
        ]

    def index(self, request: HttpRequest) -> HttpResponse:
        filters = GameFilter(request)
        rows = filters.narrow(self.get_queryset(request), game="game").select_related("game")
        page = log_page(request, rows)
        return self.page(request, "bulks", "Bulk decisions", filters=filters, page=page)

    def by_sender(self, request: HttpRequest) -> HttpResponse:
        return self._start(request, SenderForm(request), "Decide what a producer or key sent")

    def on_cases(self, request: HttpRequest) -> HttpResponse:
        form = CasesForm(request)
        if not form.cases:
            messages.warning(request, "Tick the cases to decide first.")
            return redirect("admin:moderation_case_changelist")
        rows = queue.rows(form.cases, form.now)
        return self._start(request, form, "Decide the selected cases", cases=rows)

    def detail(self, request: HttpRequest, pk: int) -> HttpResponse:
        found = self.find(request, pk)
        made = log_page(request, Decision.objects.filter(bulk=found))
        context = {
            "bulk": found,
            "selection": bulk.BulkAnswer.of(found).selection,
            "undone_by": Bulk.objects.filter(undoes=found).first(),
            "page": {"rows": reads.describe(made.rows), "next": made.next},
        }
        response = self.page(request, "bulk", str(found).capitalize(), **context)
        if found.finished_at is None:
            response["Refresh"] = PROGRESS_REFRESH_SECONDS
        return response

    def undo(self, request: HttpRequest, pk: int) -> HttpResponse:
        found, form = self.find(request, pk), BulkUndoForm(request)
        if form.is_valid():
            with form.showing_problems():
                started = bulk.start_undo(form.ruling(found.game), pk)
                tasks.decide_in_bulk.wake_soon(gap_seconds=0)
                return redirect("admin:moderation_bulk_detail", started.id)
        context = {
            "bulk": found,
            "form": form,
            "decisions": reads.describe(list(Decision.objects.filter(bulk=found)[:UNDONE_SHOWN])),
            "back": reverse("admin:moderation_bulk_detail", args=[pk]),
        }
        return self.page(request, "bulk_undo", f"Undo {found}", **context)

    def _start(
        self,
        request: HttpRequest,
        form: CasesForm | SenderForm,
        title: str,
        cases: list[queue.Row] | None = None,
    ) -> HttpResponse:
        total = None
        if form.is_valid():
            with form.showing_problems():
                requests = form.requests().items()
                if form.is_confirmed:
                    with transaction.atomic():
                        first, *others = [
                            bulk.start(form.ruling(game), asked, form.idempotency_key)
                            for game, asked in requests
                        ]
                    tasks.decide_in_bulk.wake_soon(gap_seconds=0)
                    if others:
                        return redirect("admin:moderation_bulk_changelist")
                    return redirect("admin:moderation_bulk_detail", first.id)
                total = sum(bulk.count(game.id, asked, form.now) for game, asked in requests)
                form.is_shown = total > 0
        return self.page(request, "bulk_form", title, form=form, total=total, cases=cases)
