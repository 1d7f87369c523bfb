"""Adds deleting to the screen for modes, since that reaches into this package's tables."""

from django.contrib import admin, messages
from django.db.models import Count, Max, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from boards.models import Board, Mode
from boards.screen_kit import staff
from boards.screen_kit.confirming import ConfirmedForm
from boards.screen_kit.fields import ConfirmationField
from boards.screen_kit.forms import posted
from boards.screen_kit.screen import Route
from console.screens.modes import screen
from scoring.deletion import delete_mode, facts_of
from scoring.seasons import tasks

admin.site.unregister(Mode)


@admin.register(Mode)
class ModeScreen(screen.ModeScreen):
    def routes(self) -> list[Route]:
        return [*super().routes(), Route("<int:pk>/delete/", "delete", self.delete, "delete")]

    def delete(self, request: HttpRequest, pk: int) -> HttpResponse:
        mode = self.find(request, pk)
        form = ConfirmedForm(posted(request))
        form.rests_on(facts_of(mode))
        form.fields["confirm"] = ConfirmationField(mode.slug)
        if form.is_valid():
            with form.showing_problems():
                typed_id = form.cleaned_data["confirm"]
                delete_mode(staff.actor(request), mode.id, typed_id, form.confirmed)
                tasks.purge.wake_soon(gap_seconds=0)
                messages.success(request, f"Deleted the mode {mode}.")
                query = {"game": mode.game.slug}
                return redirect(reverse("admin:boards_mode_changelist", query=query))
        seasons = mode.seasons.aggregate(
            seasons=Count("id"), final=Count("id", filter=Q(revision__gt=0))
        )
        boards = Board.objects.filter(season__mode=mode).aggregate(
            boards=Count("id"), players=Max("player_count")
        )
        back = reverse("admin:boards_mode_detail", args=[pk])
        context = {"mode": mode, "form": form, "lost": seasons | boards, "back": back}
        return self.page(request, "mode_delete", f"Delete {mode}?", **context)
