from datetime import UTC, datetime

from boards.models import OutboxRecord
from moderation import tasks as moderation_tasks
from scoring import sweep
from scoring.verifying import upkeep
from tests.support.waiting import eventually


def wait_until_nothing_is_owed():
    eventually(lambda: not _is_anything_owed(), seconds=60)


def _is_anything_owed():
    return (
        any(moderation_tasks.sql("owed")[0])
        or any(sweep.sweep(datetime.now(UTC)))
        or upkeep.owed_size_classes()
        or OutboxRecord.objects.filter(projected=False).exists()
    )
