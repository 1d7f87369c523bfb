"""The form for one verdict on a player, taken from a case or from their own page."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from boards.admin.kit.fields import ReasonField
from boards.models import Game, Player
from leaderboard_site.console.templatetags.console import number
from leaderboard_site.http.problems import Problem
from moderation.admin import changes
from moderation.admin.confirming import PreviewedForm
from moderation.decisions.asking import DecisionRequest
from moderation.decisions.decide import Decided, decide
from moderation.models import Action, Case, CaseState, Decision
from scoring.applying.failures import APPLY_FAILED
from scoring.event_log.events import EventAnswer
from scoring.event_log.statuses import ACCEPTED, REJECTED, UNDER_REVIEW

ON_EVENTS = (Action.APPROVE, Action.INVALIDATE, Action.CORRECT, Action.RETRY)
BAN_DAYS = [(1, "1 day"), (3, "3 days"), (7, "7 days"), (30, "30 days"), (365, "1 year")]


class VerdictForm(PreviewedForm):
    action = forms.ChoiceField(
        label="Verdict", choices=[each for each in Action.choices if each[0] != Action.UNDO]
    )
    # Not a choice field: the event may have left the list of recent ones since it was offered.
    event_id = forms.CharField(label="Event", required=False, strip=False, widget=forms.Select)
    score = forms.CharField(
        label="Corrected score", required=False, widget=forms.TextInput({"inputmode": "decimal"})
    )
    ban_days = forms.TypedChoiceField(
        label="Length of the ban", choices=[*BAN_DAYS, (0, "For good")], coerce=int, initial=7
    )
    reason = ReasonField()
    case_version = forms.IntegerField(widget=forms.HiddenInput)
    seen = forms.RegexField(changes.MARK_PATTERN, widget=forms.HiddenInput)

    api_names = {"until": "ban_days"}

    def __init__(
        self, request: HttpRequest, player: Player, case: Case | None = None, *, blank: bool = False
    ) -> None:
        super().__init__(request, blank=blank)
        self.player, self.case = player, case
        self.verdicts: list[Action] = []
        if case is None:
            del self.fields["case_version"], self.fields["seen"]
        else:
            self.initial = {"case_version": case.version, "seen": changes.mark(case)}

    def offer(self, events: list[EventAnswer], *, is_banned: bool) -> None:
        """Only what makes sense now is shown. The decision itself refuses the rest."""
        usable = [each for each in events if each.status != REJECTED]
        statuses = {each.status for each in usable}
        is_open = self.case is not None and self.case.state == CaseState.OPEN
        offered = {
            Action.RETRY: any(each.reason == APPLY_FAILED for each in usable),
            Action.APPROVE: bool(statuses & {UNDER_REVIEW, ACCEPTED}),
            Action.INVALIDATE: bool(usable),
            Action.CORRECT: bool(usable),
            Action.DISMISS: is_open and UNDER_REVIEW not in statuses,
            Action.BAN: True,
            Action.UNBAN: is_banned,
        }
        self.verdicts = [action for action, is_offered in offered.items() if is_offered]
        self.fields["event_id"].widget.choices = [(each.event_id, _label(each)) for each in usable]

    def take(self, game: Game) -> Decided | None:
        def take() -> Decided:
            key = self.idempotency_key if self.is_confirmed else None
            ruling = self.ruling(game)
            return decide(ruling, self._asked(ruling.reason, ruling.correct_final), key)

        return self.weigh(take)

    def catch_up(self, case: Case) -> changes.Changes | None:
        """If the case has changed under this form, say how, and have the form stand on that."""
        sent = getattr(self, "cleaned_data", {})
        if "seen" not in sent or sent.get("case_version") in (None, case.version):
            return None
        now_seen = {"case_version": case.version, "seen": changes.mark(case)}
        self.data = {name: self.data.get(name) for name in self.data} | now_seen
        self.case, self.is_shown = case, False
        return changes.since(case, sent["seen"])

    def _asked(self, reason: str, correct_final: bool) -> DecisionRequest:
        if self.player.external_id is None:
            raise Problem(
                "state_conflict", "The player has been erased, so nothing can be decided."
            )
        sent: dict[str, Any] = self.cleaned_data
        action, days = sent["action"], sent["ban_days"]
        return DecisionRequest(
            action,
            reason,
            event_id=(sent["event_id"] or None) if action in ON_EVENTS else None,
            player_id=self.player.external_id,
            case_id=self.case.id if self.case else None,
            case_version=sent.get("case_version"),
            score=(sent["score"] or None) if action == Action.CORRECT else None,
            until=self.as_of + timedelta(days=days) if action == Action.BAN and days else None,
            correct_final=correct_final,
        )


def announce(request: HttpRequest, decision: Decision) -> None:
    undo = reverse("admin:moderation_decision_undo", args=[decision.id])
    text = 'Decided case {}: {}. <a class="underline" href="{}">Undo…</a>'
    messages.success(request, format_html(text, decision.case_id, decision.action, undo))


def _label(event: EventAnswer) -> str:
    held = " (held)" if event.status == UNDER_REVIEW else ""
    return f"{number(event.score)}{held} · {event.achieved_at:%b %d %H:%M:%S} · {event.event_id}"
