from datetime import UTC, datetime

from django.db import transaction

from boards.restores import unless_holding
from foundation.workers.app import BACKGROUND, wake_up
from scoring.webhooks import attempts, sender


@wake_up(BACKGROUND)
@unless_holding
def send() -> None:
    sender.send_due()


@wake_up(BACKGROUND, every_seconds=600)
def forget_old_deliveries() -> None:
    attempts.forget_old(datetime.now(UTC))


def send_after_commit() -> None:
    transaction.on_commit(lambda: send.wake_soon(gap_seconds=0.05))
