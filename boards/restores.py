"""The restore hold.

A restored database lacks what happened after its backup. Until a person has put that back and
resumed, nothing that depends on it may be made final, sent out, or shown to players.
"""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models.functions import Now

from boards import audit
from boards.catalog import catalog
from boards.models import Cause, Game, Interruption
from boards.rules import interruptions
from foundation.http.problems import Problem
from foundation.stores.postgres import Statements

sql = Statements(__file__)

WHAT_TO_DO = (
    "Have your game servers send again what they sent after the backup, then run "
    "`flowrank resume`, with `--from DATABASE_URL` if the old database still answers."
)
RESUMED = "Resumed. Seasons, rewards, enabled webhooks and players' reads go on."
READERS_RETRY_AFTER = timedelta(seconds=5)


def is_holding() -> bool:
    """Whether the restore hold is on. This writes nothing, so it also works on a standby."""
    return bool(sql("is_holding")[0][0])


def present_hold() -> Interruption | None:
    return Interruption.objects.filter(cause=Cause.RESTORE, ends_at=None).first()


def describe(hold: Interruption) -> str:
    return (
        f"This database was restored to {hold.starts_at:%Y-%m-%d %H:%M:%S} UTC and is on hold: "
        f"seasons, rewards, webhooks and players' reads wait. {WHAT_TO_DO}"
    )


def begin_hold(actor: audit.Actor, since: datetime | None = None) -> Interruption:
    """Starts the restore hold by hand. If it is already on, its start can only move earlier."""
    interruptions.notice()
    with transaction.atomic():
        starts_at = since or interruptions.sql("backup_time")[0][0]
        [(location,)] = interruptions.sql("backup_location")
        hold, is_new = Interruption.objects.get_or_create(
            cause=Cause.RESTORE,
            ends_at=None,
            defaults={"starts_at": starts_at, "original_location": location},
        )
        if is_new or starts_at < hold.starts_at:
            hold.starts_at = starts_at
            hold.save(update_fields=["starts_at"])
            _record_in_every_game(actor, "restore.hold", hold)
    return hold


@transaction.atomic
def resume(actor: audit.Actor, hold_id: int) -> bool:
    """Ends the restore hold. Returns False if it had ended already."""
    hold = Interruption.objects.filter(id=hold_id, cause=Cause.RESTORE)
    if not hold.filter(ends_at=None).update(ends_at=Now()):
        return False
    _record_in_every_game(actor, "restore.resume", hold.get())
    return True


def _record_in_every_game(actor: audit.Actor, action: str, hold: Interruption) -> None:
    for game in Game.objects.all():
        audit.record(actor, game.id, action, game.slug, backupAt=hold.starts_at)


def refuse_during_hold(what_waits: str) -> None:
    if is_holding():
        detail = f"{what_waits} during the hold that follows a restore. {WHAT_TO_DO}"
        raise Problem("state_conflict", detail)


async def refuse_reader_during_hold() -> None:
    """Refuses a reader with no key, since the backup shows players who later hid or were erased."""
    if await catalog.get(is_holding):
        detail = "The service is being restored from a backup. Try again later."
        raise Problem("restoring", detail, retry_after=READERS_RETRY_AFTER)
