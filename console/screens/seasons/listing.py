"""Seasons: the timeline, a manual one's form, and entrants. `scoring` adds the other pages."""

from django.contrib import admin, messages
from django.db.models import F
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from boards import confirmation
from boards.models import Season
from boards.rules import timeline
from boards.rules.rulebook import TAKING_SCORES, rulebook_of
from boards.rules.seasons import delete_season, preview_deletion
from boards.screen_kit import staff
from boards.screen_kit.confirming import ConfirmedForm, posted_token, reporting_problems
from boards.screen_kit.forms import posted
from boards.screen_kit.lists import ModeFilter, log_page, numbered_page
from boards.screen_kit.screen import Route, Screen
from console.screens.seasons.entrants import EntrantFilter, change_entry, entry_facts
from console.screens.seasons.season_form import SeasonForm
from foundation.http.problems import Problem


@admin.register(Season)
class SeasonScreen(Screen[Season]):
    game_path = "mode__game"

    def routes(self) -> list[Route]:
        return [
            Route("", "changelist", self.index),
            Route("add/", "add", self.edit, "add"),
            Route("<int:pk>/change/", "change", self.edit, "change"),
            Route("<int:pk>/delete/", "delete", self.delete, "delete"),
            Route("<int:pk>/entrants/", "entrants", self.entrants, "boards.view_player"),
            Route("<int:pk>/enter/", "enter", require_POST(self.enter), "change"),
        ]

    def index(self, request: HttpRequest) -> HttpResponse:
        filters = ModeFilter(request)
        seasons = filters.narrow(self.get_queryset(request), game="mode__game", mode="mode__slug")
        # No index orders all modes' seasons by date, and rows are made in nearly that order.
        by_date = [F("starts_at").desc(nulls_first=True)] if request.GET.get("mode") else []
        seasons = seasons.order_by(*by_date, "-id").prefetch_related("mode__game")
        page = numbered_page(request, seasons)
        rows = timeline.of_rows(page.rows, timezone.now())
        return self.page(request, "seasons", "Seasons", filters=filters, page=page, rows=rows)

    def edit(self, request: HttpRequest, pk: int | None = None) -> HttpResponse:
        season = None if pk is None else self.find(request, pk)
        if season and season.every != "manual":
            raise Http404("A generated season takes its dates from its mode's schedule.")
        form = SeasonForm(request, season)
        if form.is_valid():
            with form.showing_problems():
                if saved := form.save(timezone.now()):
                    messages.success(request, f"Saved the season {saved}.")
                    return redirect("admin:boards_season_detail", saved.id)
        title = str(season or "New manual season")
        context = {"form": form, "season": season, "submit": "Save season"}
        return self.page(request, "season_form", title, **context)

    def delete(self, request: HttpRequest, pk: int) -> HttpResponse:
        season, form = self.find(request, pk), ConfirmedForm(posted(request))
        mode, back = season.mode, reverse("admin:boards_season_detail", args=[pk])
        try:
            edit = preview_deletion(rulebook_of(mode), season.slug)
        except Problem as problem:
            messages.error(request, problem.detail)
            return redirect(back)
        form.rests_on(edit.facts)
        if form.is_valid():
            with form.showing_problems():
                delete_season(staff.actor(request), mode.id, season.slug, form.confirmed)
                messages.success(request, f"Deleted the season {season}.")
                query = {"game": mode.game.slug, "mode": mode.slug}
                return redirect(reverse("admin:boards_season_changelist", query=query))
        context = {"form": form, "season": season, "effects": edit.effects, "back": back}
        return self.page(request, "season_delete", f"Delete {season}?", **context)

    def entrants(self, request: HttpRequest, pk: int) -> HttpResponse:
        season = self.find(request, pk)
        filters = EntrantFilter(request.GET, season)
        [row] = timeline.of_rows([season], timezone.now())
        takes_entries = season.requires_entry and row.state in TAKING_SCORES
        page = log_page(request, filters.entrants())
        context = {
            "season": season,
            "filters": filters,
            "page": page,
            "rows": [(row, confirmation.token(entry_facts(row))) for row in page.rows],
            "no_entry_token": confirmation.token(entry_facts(None)),
            "may_enter": takes_entries and self.may(request, "change"),
        }
        return self.page(request, "season_entrants", f"Entrants of {season}", **context)

    def enter(self, request: HttpRequest, pk: int) -> HttpResponse:
        season, player_id = self.find(request, pk), request.POST.get("player", "")
        is_entered = request.POST.get("step") == "enter"
        actor, confirmed = staff.actor(request), posted_token(request)
        with reporting_problems(request):
            change_entry(actor, season, player_id, is_entered, timezone.now(), confirmed)
            messages.success(request, f"{'Entered' if is_entered else 'Withdrew'} the player.")
        return redirect(reverse("admin:boards_season_entrants", args=[pk], query=request.GET))
