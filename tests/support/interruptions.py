"""Holds and outages. They cover the whole install, so each test removes its own."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from unittest import mock

from django.contrib.sessions.models import Session

from boards.catalog import catalog
from boards.models import Cause, Intake, Interruption
from boards.rules import interruptions
from tests.support.commands import printed_by
from tests.support.waiting import eventually


def ago(**length):
    return datetime.now(UTC) - timedelta(**length)


@contextmanager
def forgotten_afterwards():
    try:
        yield
    finally:
        Intake.objects.filter(cause=Cause.KAFKA).delete()
        Interruption.objects.filter(ends_at=None).update(ends_at=datetime.now(UTC))
        Interruption.objects.all().delete()
        catalog.forget()


@contextmanager
def on_hold(game, since):
    """As after a restore of a backup that was taken at `since`."""
    with forgotten_afterwards():
        sessions = list(Session.objects.all())
        printed_by("hold", "--since", since.isoformat())
        Session.objects.bulk_create(sessions)  # As if the staff had signed in again.
        eventually(lambda: game.call("GET", "/readyz").json().get("status") == "restoring")
        yield


@contextmanager
def web_silent(since):
    """The web process's last report was at `since`, and its next comes after the block."""
    with mock.patch.object(interruptions, "report_working") as reporting:
        eventually(lambda: reporting.called)  # So that none is still on its way.
        Intake.objects.filter(name=interruptions.WEB).update(working_at=since)
        yield
