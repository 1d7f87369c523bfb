"""The queue, and the screen on which a case is decided."""

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from boards import confirmation
from boards.confirmation import Outdated
from boards.screen_kit import staff
from boards.screen_kit.confirming import fresh_page, posted_token, reporting_problems
from boards.screen_kit.forms import ActionForm, posted
from boards.screen_kit.screen import Route, Screen
from moderation.admin import evidence, verdict
from moderation.admin.queue import QueueFilter
from moderation.admin.verdict import VerdictForm
from moderation.cases import claims_and_notes
from scoring.models import Case, CaseState

# With this in its query, a case's page selects no event.
_AFTER_CONFLICT = "changed"


class NoteForm(ActionForm):
    text = forms.CharField(label="Add a note", widget=forms.Textarea({"rows": 2}))


@admin.register(Case)
class CaseScreen(Screen[Case]):
    """Every address here carries the queue's filters, which say what the next case is."""

    def routes(self) -> list[Route]:
        return [
            Route("", "changelist", self.index),
            Route("<int:pk>/", "detail", self.detail),
            Route("<int:pk>/next/", "next", self.skip),
            Route("<int:pk>/decide/", "decide", self.decide, "moderation.add_decision"),
            Route("<int:pk>/claim/", "claim", require_POST(self.claim), "change"),
            Route("<int:pk>/note/", "note", self.note, "change"),
        ]

    def find(self, request: HttpRequest, pk: int) -> Case:
        return get_object_or_404(self.get_queryset(request).select_related("game", "player"), pk=pk)

    def index(self, request: HttpRequest) -> HttpResponse:
        filters = QueueFilter(request)
        page = filters.page(timezone.now())
        context = {"filters": filters, "page": page, "query": _query(request)}
        return self.page(request, "cases", "Queue", me=staff.actor(request), **context)

    def detail(self, request: HttpRequest, pk: int) -> HttpResponse:
        return self._show(request, self.find(request, pk))

    def skip(self, request: HttpRequest, pk: int) -> HttpResponse:
        following = QueueFilter(request).next_case(timezone.now(), after=self.find(request, pk))
        return _go_to(request, following)

    def decide(self, request: HttpRequest, pk: int) -> HttpResponse:
        case = self.find(request, pk)
        try:
            form = VerdictForm(request, case.player, case)
            decided = form.take(case.game)
        except Outdated as outdated:
            return fresh_page(request, outdated, _fresh_path(request, case))
        if form.effect_alone:
            return render(request, "console/parts/effect.html", {"form": form})
        if not form.is_bound:
            return _go_to(request, case)
        if decided is None:
            return self._show(request, case, form=form)
        verdict.announce(request, decided.decision)
        case = self.find(request, pk)
        if case.state == CaseState.OPEN:
            messages.info(request, "The case stays open, as it still has a held event.")
            return _go_to(request, case)
        return _go_to(request, QueueFilter(request).next_case(timezone.now()))

    def claim(self, request: HttpRequest, pk: int) -> HttpResponse:
        case, actor, step = self.find(request, pk), staff.actor(request), request.POST.get("step")
        now, confirmed = timezone.now(), posted_token(request)
        with reporting_problems(request):
            if step == "release":
                confirmation.check(confirmed, claims_and_notes.claim_facts(case, now))
                claims_and_notes.release(actor, case.game_id, pk)
            else:
                take_over = step == "take_over"
                claims_and_notes.claim(
                    actor, case.game_id, pk, now, take_over=take_over, confirmed=confirmed
                )
        return _go_to(request, case)

    def note(self, request: HttpRequest, pk: int) -> HttpResponse:
        case, form = self.find(request, pk), NoteForm(posted(request))
        if form.is_valid():
            with form.showing_problems():
                claims_and_notes.add_note(
                    staff.actor(request), case.game_id, pk, form.cleaned_data["text"]
                )
                return _go_to(request, case, "#notes")
        return self._show(request, case, note_form=form)

    def _show(
        self,
        request: HttpRequest,
        case: Case,
        form: VerdictForm | None = None,
        note_form: NoteForm | None = None,
    ) -> HttpResponse:
        # Make the form before reading the evidence, so that it confirms nothing which is not shown.
        form = form or VerdictForm(request, case.player, case, blank=True)
        context = evidence.gather(case, timezone.now())
        chosen = None if _AFTER_CONFLICT in request.GET else context["suspect"]
        form.offer(context["decidable"], chosen, is_banned=context["is_banned"])
        context |= {
            "form": form,
            "note_form": note_form or NoteForm(None),
            "fresh_path": _fresh_path(request, case),
            "confirmation": confirmation.token(claims_and_notes.claim_facts(case, timezone.now())),
            "me": staff.actor(request),
            "query": _query(request),
        }
        return self.page(request, "case", f"Case {case.id}", **context)


def _query(request: HttpRequest) -> str:
    kept = request.GET.copy()
    kept.pop("page", None)
    kept.pop(_AFTER_CONFLICT, None)
    return f"?{kept.urlencode()}" if kept else ""


def _fresh_path(request: HttpRequest, case: Case) -> str:
    path, query = reverse("admin:moderation_case_detail", args=[case.id]), _query(request)
    return f"{path}{query}{'&' if query else '?'}{_AFTER_CONFLICT}"


def _go_to(request: HttpRequest, case: Case | None, fragment: str = "") -> HttpResponse:
    """Redirect to the case or, if there is none, to the queue."""
    name, args = ("detail", [case.id]) if case else ("changelist", [])
    return redirect(
        reverse(f"admin:moderation_case_{name}", args=args) + _query(request) + fragment
    )
