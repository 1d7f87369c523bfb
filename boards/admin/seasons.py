"""Seasons: the timeline, a manual one's form, and entrants. `scoring` adds the other pages."""

from typing import cast

from django import forms
from django.contrib import admin, messages
from django.db.models import F
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from boards import confirmation
from boards.admin.entrants import EntrantFilter, change_entry, entry_facts
from boards.admin.kit import staff
from boards.admin.kit.confirming import posted_token, reporting_problems
from boards.admin.kit.fields import WallClockField, instant, wall_clock
from boards.admin.kit.forms import ActionForm, posted
from boards.admin.kit.lists import ModeFilter, log_page, numbered_page
from boards.admin.kit.screen import Route, Screen
from boards.models import Mode, Season
from boards.rules import timeline
from boards.rules.rulebook import TAKING_SCORES
from boards.rules.seasons import MAX_ATTEMPTS, SeasonDates, save_season
from leaderboard_site.http.problems import invalid


class ModeAndZoneField(forms.ModelChoiceField[Mode]):
    def label_from_instance(self, obj: Mode) -> str:
        return f"{obj} ({obj.rules['timeZone']})"


class SeasonForm(ActionForm):
    mode = ModeAndZoneField(
        Mode.objects.none(),
        empty_label=None,
        help_text="A mode is listed once Manual is ticked among its schedules. The times below are "
        "in its time zone.",
    )
    season_id = forms.CharField(
        label="Season ID", help_text="Such as S7 or winter-cup. It cannot change later."
    )
    starts_at = WallClockField(label="Start", help_text="Results count from this moment.")
    ends_at = WallClockField(
        label="End",
        required=False,
        help_text="Results count until just before it. Leave it empty to decide later.",
    )
    max_attempts = forms.IntegerField(
        label="Attempts for each player",
        required=False,
        min_value=1,
        max_value=MAX_ATTEMPTS,
        help_text="For a tournament. A player's further results are refused. Empty means no cap.",
    )
    requires_entry = forms.BooleanField(
        required=False,
        help_text="For a tournament. Only players who have been entered may score.",
    )

    def __init__(self, request: HttpRequest, season: Season | None) -> None:
        self._season = season
        modes = staff.visible(request, Mode.objects.select_related("game"), "game")
        super().__init__(posted(request), initial={"mode": request.GET.get("mode")})
        if season is None:
            modes = modes.filter(rules__schedules__contains=[{"every": "manual"}])
        else:
            modes = modes.filter(id=season.mode_id)
            zone = season.mode.rules["timeZone"]
            self.initial = {
                "mode": season.mode_id,
                "season_id": season.slug,
                "starts_at": wall_clock(season.starts_at, zone),
                "ends_at": wall_clock(season.ends_at, zone),
                "max_attempts": season.max_attempts,
                "requires_entry": season.requires_entry,
            }
            self.fields["mode"].disabled = self.fields["season_id"].disabled = True
        cast(ModeAndZoneField, self.fields["mode"]).queryset = modes

    def clean(self) -> None:
        if self.errors:
            return
        chosen = self.cleaned_data
        for name in ("starts_at", "ends_at"):
            stored = getattr(self._season, name, None)
            try:
                chosen[name] = instant(chosen[name], chosen["mode"].rules["timeZone"], stored)
            except forms.ValidationError as error:
                self.add_error(name, error)


@admin.register(Season)
class SeasonScreen(Screen[Season]):
    game_path = "mode__game"

    def routes(self) -> list[Route]:
        return [
            Route("", "changelist", self.index),
            Route("add/", "add", self.edit, "add"),
            Route("<int:pk>/change/", "change", self.edit, "change"),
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
            chosen = form.cleaned_data
            mode, slug = chosen["mode"], chosen["season_id"]
            dates = SeasonDates(**{name: chosen[name] for name in SeasonDates.__struct_fields__})
            with form.showing_problems():
                if season is None and mode.seasons.filter(slug=slug).exists():
                    raise invalid("seasonId", f"is taken in {mode}; choose another")
                saved, _ = save_season(staff.actor(request), mode.id, slug, dates, timezone.now())
                messages.success(request, f"Saved the season {saved}.")
                return redirect("admin:boards_season_detail", saved.id)
        title = str(season or "New manual season")
        return self.page(request, "form", title, form=form, submit="Save season")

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
