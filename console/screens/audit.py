"""The audit trail, to search and to export."""

import codecs
import json
from datetime import UTC
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Case, F, QuerySet, When
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from boards import audit, csv_guard
from boards.models import AuditEntry, Player
from boards.screen_kit.fields import WallClockField
from boards.screen_kit.lists import GameFilter, log_page
from boards.screen_kit.screen import Screen, route
from boards.screen_kit.streaming import Chunks, attachment
from boards.screen_kit.typed import TypedIdField
from console.screens import audit_changes
from foundation.http.problems import Problem

# An erased player's reasons are removed a little after their ID, and are not shown meanwhile.
_SHOWN_REASON = Case(
    When(player__isnull=False, player__external_id__isnull=True, then=None), default=F("reason")
)

ROWS_A_CHUNK = 2_000
CSV_HEADINGS = [
    *("auditId", "at", "gameId", "actor", "action", "target", "playerId", "reason"),
    *("details", "before", "after"),
]
_TEXTS = ["game__slug", "actor", "action", "target", "player__external_id", "shown_reason"]


def _text(label: str, hint: str) -> forms.CharField:
    widget = forms.TextInput({"placeholder": hint})
    return forms.CharField(label=label, required=False, widget=widget)


class AuditFilter(GameFilter):
    actor = _text("By", "Such as staff admin")
    action = _text("Action", "Such as mode or key.revoke")
    text = _text("Text", "In the target or the reason")
    since = WallClockField(label="From (UTC)", required=False)
    until = WallClockField(label="Before (UTC)", required=False)

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        self.fields["player"] = TypedIdField(
            self._has_player,
            label="Player ID",
            required=False,
            widget=forms.TextInput({"placeholder": "The whole ID"}),
        )
        self.order_fields(["game", "actor", "action", "player"])

    def _has_player(self, player_id: str) -> bool:
        chosen = self.cleaned_data.get("game")
        games = [chosen] if chosen else self.games
        return Player.objects.filter(game__in=games, external_id=player_id).exists()

    def search(self, entries: QuerySet[AuditEntry]) -> QuerySet[AuditEntry]:
        entries = self.narrow(entries, game="game").annotate(shown_reason=_SHOWN_REASON)
        if not self.is_valid():
            return entries
        asked = self.cleaned_data
        if asked["player"]:  # Players are indexed by game first.
            entries = entries.filter(player__game__in=[game.id for game in self.games])
        span = (at and at.replace(tzinfo=UTC) for at in (asked["since"], asked["until"]))
        wanted = audit.Search(
            asked["actor"], asked["action"], asked["player"], asked["text"], *span
        )
        try:
            return audit.search(entries, wanted)
        except Problem as problem:
            self.add_error(None, problem.detail)
            return entries.none()


@admin.register(AuditEntry)
class AuditScreen(Screen[AuditEntry]):
    @route("", "changelist")
    def index(self, request: HttpRequest) -> HttpResponse:
        filters = AuditFilter(request)
        entries = filters.search(self.get_queryset(request))
        page = log_page(request, entries.select_related("player").prefetch_related("game"))
        rows = [(entry, audit_changes.of(entry.details)) for entry in page.rows]
        return self.page(request, "audit", "Audit trail", filters=filters, page=page, rows=rows)

    @route("export/", "export")
    def export(self, request: HttpRequest) -> HttpResponseBase:
        filters = AuditFilter(request)
        entries = filters.search(self.get_queryset(request))
        if filters.errors:
            return self.index(request)
        return attachment(_csv_chunks(entries), "audit-trail.csv", "text/csv; charset=utf-8")


def _csv_chunks(entries: QuerySet[AuditEntry]) -> Chunks:
    """Each chunk has its own query, so a slow download holds no transaction open."""
    yield codecs.BOM_UTF8 + csv_guard.lines([CSV_HEADINGS])  # Excel needs the mark to read UTF-8.
    rest = rows = entries.order_by("-id").values_list("id", "at", *_TEXTS, "details")
    while found := list(rest[:ROWS_A_CHUNK]):
        yield csv_guard.lines(
            [str(row_id), at.isoformat(), *texts, *_json_cells(details)]
            for row_id, at, *texts, details in found
        )
        rest = rows.filter(id__lt=found[-1][0])


def _json_cells(details: dict[str, Any]) -> list[str]:
    changes = audit_changes.of(details)
    as_json = partial(json.dumps, ensure_ascii=False)
    if not changes:
        return [as_json(details), "", ""]
    old = {change.field: change.old for change in changes}
    new = {change.field: change.new for change in changes}
    return [as_json(details), as_json(old), as_json(new)]
