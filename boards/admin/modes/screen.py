from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone

from boards.admin.kit import staff
from boards.admin.kit.lists import GameFilter, numbered_page
from boards.admin.kit.screen import Route, Screen
from boards.admin.modes import preview
from boards.admin.modes.rules_form import RulesForm
from boards.admin.modes.schedules_form import SchedulesForm
from boards.models import Mode
from boards.rules import definition
from boards.rules.modes import save_mode
from leaderboard_site.http.problems import Problem, invalid


@admin.register(Mode)
class ModeScreen(Screen[Mode]):
    def routes(self) -> list[Route]:
        return [
            Route("", "changelist", self.index),
            Route("add/", "add", self.edit, "add"),
            Route("<int:pk>/change/", "change", self.edit, "change"),
        ]

    def index(self, request: HttpRequest) -> HttpResponse:
        filters = GameFilter(request)
        modes = filters.narrow(self.get_queryset(request).select_related("game"), game="game")
        page = numbered_page(request, modes)
        return self.page(request, "modes", "Modes", filters=filters, page=page)

    def edit(self, request: HttpRequest, pk: int | None = None) -> HttpResponse:
        mode = None if pk is None else self.find(request, pk)
        stored = definition.to_json(
            definition.revise(mode.rules if mode else {"policy": "highest"}, {})
        )
        form, schedules = RulesForm(request, mode, stored), SchedulesForm(request, stored)
        seasons = preview.of_form(schedules, stored, timezone.now())
        context = {"mode": mode, "form": form, "schedules": schedules, "preview": seasons}
        wanted = request.POST.get("preview")
        if wanted == "alone":
            return render(request, "console/parts/preview.html", context)
        if wanted:
            form.errors.clear()  # The rest need not be filled in yet.
        elif form.is_valid() and schedules.is_valid():
            try:
                return _save(request, form, schedules, is_new=mode is None)
            except Problem as problem:
                at_fault = schedules if schedules.field_for(problem.field or "") else form
                at_fault.show(problem)
        return self.page(request, "mode_form", str(mode or "New mode"), **context)


def _save(
    request: HttpRequest, form: RulesForm, schedules: SchedulesForm, *, is_new: bool
) -> HttpResponse:
    game, slug = form.cleaned_data["game"], form.cleaned_data["mode_id"]
    if is_new and game.modes.filter(slug=slug).exists():
        raise invalid("modeId", f"is taken in {game}; choose another")
    changes = form.changes() | schedules.changes()
    mode, _ = save_mode(staff.actor(request), game.id, slug, changes, timezone.now())
    messages.success(request, f"Saved the mode {mode}.")
    return redirect(reverse("admin:boards_mode_changelist", query={"game": game.slug}))
