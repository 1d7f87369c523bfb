"""The audit trail, to read."""

from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from boards.admin.kit.lists import GameFilter, log_page
from boards.admin.kit.screen import Route, Screen
from boards.models import AuditEntry


@admin.register(AuditEntry)
class AuditScreen(Screen[AuditEntry]):
    def routes(self) -> list[Route]:
        return [Route("", "changelist", self.index)]

    def index(self, request: HttpRequest) -> HttpResponse:
        filters = GameFilter(request)
        entries = filters.narrow(self.get_queryset(request), game="game")
        page = log_page(request, entries.prefetch_related("game"))
        return self.page(request, "audit", "Audit trail", filters=filters, page=page)
