"""A worker's connection to the broker."""

import logging
from typing import Any

from celery.worker import state
from celery.worker.consumer import Consumer

log = logging.getLogger(__name__)

RECONNECT_EVERY_SECONDS = 0.5


class EagerConsumer(Consumer):
    def ensure_connected(self, conn: Any) -> Any:
        """Retries at a steady pace. Celery would back off to 30 s, whatever the settings say."""
        conn.ensure_connection(
            lambda error, _: log.warning("The broker is not answering: %s", error),
            interval_start=RECONNECT_EVERY_SECONDS,
            interval_step=0,
            interval_max=RECONNECT_EVERY_SECONDS,
            callback=state.maybe_shutdown,
        )
        return super().ensure_connected(conn)
