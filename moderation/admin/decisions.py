"""The list of decisions, and undoing one."""

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from boards.screen_kit.lists import GameFilter, log_page
from boards.screen_kit.screen import Screen, route
from moderation.admin.confirming import PreviewedForm, decisions_on
from moderation.decisions import decide
from scoring.event_log import decisions
from scoring.models import Decision


@admin.register(Decision)
class DecisionScreen(Screen[Decision]):
    @route("", "changelist")
    def index(self, request: HttpRequest) -> HttpResponse:
        """Lists single decisions only. A bulk decision's many rows are listed on its own page."""
        filters = GameFilter(request)
        single = filters.narrow(self.get_queryset(request), game="game").filter(bulk=None)
        found = log_page(request, single)
        page = {"rows": decisions.describe(found.rows), "next": found.next}
        return self.page(request, "decisions", "Decisions", filters=filters, page=page)

    @route("<int:pk>/undo/", "undo", needs="add")
    def undo(self, request: HttpRequest, decision: Decision) -> HttpResponse:
        form = PreviewedForm(request)
        form.rests_on(decisions_on(decision.player_id))
        if form.take_or_preview(
            lambda: decide.undo(form.decision_context(decision.game), decision.id)
        ):
            messages.success(request, f"Undid {decision}.")
            return redirect("admin:moderation_case_detail", decision.case_id)
        if form.effect_alone:
            return render(request, "console/parts/effect.html", {"form": form})
        context = {"form": form, "decisions": decisions.describe([decision])}
        return self.page(request, "decision_undo", f"Undo {decision}", **context)
