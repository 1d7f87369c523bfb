"""Celery tasks. Each is only a wake-up, and is safe to lose, repeat or run twice at once."""

import logging
import time
from datetime import UTC, datetime

from boards import locks, wakeups
from foundation.stores.postgres import Statements, is_outage
from moderation.cases import triage as triaging
from moderation.decisions import bulk_parts
from moderation.models import Erasure
from moderation.privacy import erasure
from scoring.models import Bulk
from scoring.tasks import task

log = logging.getLogger(__name__)
sql = Statements(__file__)

# Lets the mode's own writer, which is waiting for the lock, go next.
PAUSE_BETWEEN_PARTS_SECONDS = 0.005


@task(wakeups.SWEEP_MODERATION)
def sweep() -> None:
    wake_ups = wakeups.TRIAGE, wakeups.DECIDE_IN_BULK, wakeups.FINISH_ERASURES
    for is_owed, wake_up in zip(sql("owed")[0], wake_ups, strict=True):
        if is_owed:
            wake_up.wake()


@task(wakeups.TRIAGE)
def triage() -> None:
    with locks.try_job(locks.Job.TRIAGE) as locked:
        if locked and triaging.triage():
            wakeups.TRIAGE.wake()


@task(wakeups.DECIDE_IN_BULK)
def decide_in_bulk() -> None:
    """A part of each in turn, so that a small one does not wait for a large."""
    failed = set()
    unfinished = Bulk.objects.filter(finished_at=None).order_by("id").values_list("id", flat=True)
    with locks.try_job(locks.Job.BULK) as locked:
        while locked and (bulk_ids := [each for each in unfinished.all() if each not in failed]):
            for bulk_id in bulk_ids:
                try:
                    bulk_parts.take_next_part(bulk_id, datetime.now(UTC))
                except Exception as error:
                    if is_outage(error):
                        raise
                    log.exception("Bulk decision %s failed, and will be tried again", bulk_id)
                    failed.add(bulk_id)
                time.sleep(PAUSE_BETWEEN_PARTS_SECONDS)


@task(wakeups.FINISH_ERASURES)
def finish_erasures() -> None:
    for player in Erasure.objects.values_list("player_id", flat=True):
        try:
            erasure.finish(player, datetime.now(UTC))
        except Exception as error:
            if is_outage(error):
                raise
            log.exception("Erasing player %s failed, and will be tried again", player)
