"""The page that ends the hold after a restore."""

import time

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone

from boards import restores, wakeups
from boards.models import Cause, Interruption, Season
from boards.screen_kit import staff
from boards.screen_kit.confirming import ConfirmedForm
from boards.screen_kit.forms import posted
from operations.carrying import original
from operations.carrying.old_database import find_on_this_server
from scoring.models import Event

SEASONS_SHOWN = 20
WAIT_SECONDS = 5


class ResumeForm(ConfirmedForm):
    is_put_back = forms.BooleanField(
        label="What happened after the backup has been put back, or cannot be"
    )


def may_resume(request: HttpRequest) -> bool:
    """The restore hold covers every game, so a user who is limited to some may not end it."""
    return request.user.has_perm("boards.resume") and not staff.is_limited(request)


def page(request: HttpRequest) -> HttpResponse:
    if not may_resume(request):
        raise PermissionDenied
    hold = restores.present_hold()
    if hold is None:
        return _leave(request)
    form, ended = ResumeForm(posted(request)), _ended_since(hold)
    old_url = find_on_this_server(hold)
    reason_to_disable = original.reason_to_disable(hold, old_url)
    form.rests_on(
        {
            "the hold": hold.noticed_at,
            "the seasons that have ended": [each.id for each in ended],
            "the old database": bool(old_url),
            "whether webhooks are disabled": reason_to_disable,
        }
    )
    if form.is_valid():
        if reason_to_disable:
            notice = original.disable_webhooks(staff.actor(request), hold, reason_to_disable)
            messages.warning(request, notice)
        if old_url:
            _ask_worker(request, hold)
        else:
            restores.resume(staff.actor(request), hold.id)
        if hold.ends_at or not old_url:
            return _leave(request)
    context = {
        "title": "Resume after the restore",
        "form": form,
        "back": reverse("admin:index"),
        "hold": hold,
        "has_new_events": _has_new_events(hold),
        "has_old_database": bool(old_url),
        "reason_to_disable": reason_to_disable,
        "ended": ended,
        "most": SEASONS_SHOWN,
    }
    return render(request, "console/resume.html", admin.site.each_context(request) | context)


def _ask_worker(request: HttpRequest, hold: Interruption) -> None:
    """Waits a moment for the outcome, and refreshes `hold`. A second press joins the first."""
    unasked = Interruption.objects.filter(id=hold.id, resume_asked_by="")
    unasked.update(resume_asked_by=staff.actor(request), resume_report="")
    wakeups.RESUME.wake()
    gives_up_at = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < gives_up_at:
        time.sleep(0.05)
        hold.refresh_from_db()
        if hold.ends_at or not hold.resume_asked_by:
            return


def _leave(request: HttpRequest) -> HttpResponse:
    last = Interruption.objects.filter(cause=Cause.RESTORE).order_by("id").last()
    if last and last.resume_asked_by and last.resume_report:
        messages.info(request, last.resume_report)
    messages.success(request, restores.RESUMED if last else "No hold is on.")
    return redirect("admin:index")


def _has_new_events(hold: Interruption) -> bool:
    newest = Event.objects.order_by("-id").values_list("received_at", flat=True).first()
    return newest is not None and newest > hold.noticed_at


def _ended_since(hold: Interruption) -> list[Season]:
    ended = Q(ends_at__gt=hold.starts_at, ends_at__lte=timezone.now())
    seasons = Season.objects.filter(ended).select_related("mode__game").order_by("ends_at", "id")
    return list(seasons[: SEASONS_SHOWN + 1])
