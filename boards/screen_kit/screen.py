"""An admin class that has only the pages it lists."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST, require_safe

from boards.screen_kit import staff

Row = TypeVar("Row", bound=Model)
View = Callable[..., HttpResponseBase]
Method = TypeVar("Method", bound=View)


class Route(NamedTuple):
    path: str
    name: str
    view: View
    needs: str
    only_post: bool

    @property
    def only_reads(self) -> bool:
        return self.needs == "view" or ".view_" in self.needs


def route(
    path: str, name: str, *, needs: str = "view", only_post: bool = False
) -> Callable[[Method], Method]:
    """Makes a screen's method a page. In place of `<int:pk>`, it is passed the row from `find`.

    `name` follows the model's, as in `admin:boards_game_add`. `needs` is the verb of a permission
    on the model, or another's whole name, such as `boards.view_board`. A route that needs only to
    view takes no POST.
    """

    def mark(view: Any) -> Any:
        view.routes = [Route(path, name, view, needs, only_post), *getattr(view, "routes", [])]
        return view

    return mark


class Screen(admin.ModelAdmin[Row]):
    """The stock forms, deletion and bulk actions have no URL, so none can write to a row."""

    game_path = "game"

    def routes(self) -> list[Route]:
        members = vars(type(self)).values()
        return [each for member in members for each in getattr(member, "routes", [])]

    def get_urls(self) -> list[URLPattern]:
        prefix = f"{self.opts.app_label}_{self.opts.model_name}"
        return [
            path(route.path, self._guarded(route), name=f"{prefix}_{route.name}")
            for route in self.routes()
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Row]:
        return staff.visible(request, super().get_queryset(request), self.game_path)

    def has_delete_permission(self, request: HttpRequest, obj: Row | None = None) -> bool:
        return False

    def may(self, request: HttpRequest, verb: str) -> bool:
        if "." in verb:
            return request.user.has_perm(verb)
        if verb == "add":
            return self.has_add_permission(request)
        if verb == "view":
            return self.has_view_permission(request)
        return request.user.has_perm(f"{self.opts.app_label}.{verb}_{self.opts.model_name}")

    def find(self, request: HttpRequest, pk: int) -> Row:
        """Another game's row is answered like one that does not exist."""
        return get_object_or_404(self.get_queryset(request), pk=pk)

    def page(
        self, request: HttpRequest, template: str, title: str, **context: Any
    ) -> TemplateResponse:
        request.current_app = self.admin_site.name
        frame = {
            "title": title,
            "section": self.opts.verbose_name_plural,
            "section_url": f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist",
            "may_add": self.may(request, "add"),
            "may_change": self.may(request, "change"),
        }
        context = self.admin_site.each_context(request) | frame | context
        return TemplateResponse(request, f"console/{template}.html", context)

    def _guarded(self, route: Route) -> View:
        def with_row(request: HttpRequest, pk: int | None = None, **parts: str) -> HttpResponseBase:
            row = [] if pk is None else [self.find(request, pk)]
            return route.view(self, request, *row, **parts)

        permitted: View = require_POST(with_row) if route.only_post else with_row

        def view(request: HttpRequest, **parts: Any) -> HttpResponseBase:
            if not self.may(request, route.needs):
                raise PermissionDenied
            return permitted(request, **parts)

        return self.admin_site.admin_view(require_safe(view) if route.only_reads else view)
