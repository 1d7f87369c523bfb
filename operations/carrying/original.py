"""Whether a restored database takes over from its original, or is a copy that runs beside it.

A copy has the original's webhooks, and would send prizes to the same receivers. So the webhooks
stay enabled only if the original is seen to be out of service. Nothing here connects to an address
from the backup.
"""

from pathlib import Path

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from boards import audit
from boards.models import Interruption
from foundation.stores.postgres import Statements
from operations import location
from operations.carrying import old_database
from operations.local import ownership
from operations.local.data_dir import DataDir
from scoring.models import Webhook
from scoring.webhooks.manage import ManagerRequest, WebhookChanges, save_webhook

sql = Statements(__file__)

SERVED = "FlowRank is still running on the database that was backed up."
UNKNOWN = "The backup was made elsewhere, where FlowRank may still be running."
DECLARED = "This is a copy."


def reason_to_disable(hold: Interruption, old_url: str | None) -> str | None:
    """Why the backup's webhooks must not send from here, or None if they may or there are none."""
    if not _webhooks_of_backup(hold).exists():
        return None
    signs = {_is_served_nearby(hold), old_database.is_served(old_url) if old_url else None}
    if True in signs:
        return SERVED
    return None if False in signs else UNKNOWN


@transaction.atomic
def disable_webhooks(actor: audit.Actor, hold: Interruption, reason: str) -> str:
    """Returns what to tell the operator, which is empty if no webhook was enabled."""
    webhooks = list(_webhooks_of_backup(hold).select_related("game"))
    for each in webhooks:
        asked = ManagerRequest(actor, each.game_id, each.slug, timezone.now())
        save_webhook(asked, WebhookChanges(enabled=False))
    if not webhooks:
        return ""
    return (
        f"{reason} So these webhooks were disabled: {', '.join(map(str, webhooks))}. Their "
        "messages wait. Enable one only once nothing else sends to its URL."
    )


def _webhooks_of_backup(hold: Interruption) -> QuerySet[Webhook]:
    return Webhook.objects.filter(enabled=True, created_at__lt=hold.noticed_at)


def _is_served_nearby(hold: Interruption) -> bool | None:
    """Looks on this PostgreSQL server and on this machine. None if the original is on neither."""
    here = location.here()
    if not hold.original_location:
        found = sql("original_of_first_release")
        return _is_other_database_served(found[0][0], here) if found else None
    there = msgspec.json.decode(hold.original_location, type=location.Location)
    if there.server and there.server == here.server:
        return _is_other_database_served(there.database, here)
    if not there.directory or there.machine != here.machine:
        return None
    try:
        is_running = ownership.is_owned(DataDir(Path(there.directory)))
    except OSError:  # It may be another user's.
        return None
    return is_running and there.directory != here.directory


def _is_other_database_served(database: int, here: location.Location) -> bool:
    return database != here.database and old_database.sql("is_served", database=database)[0][0]
