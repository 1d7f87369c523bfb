"""The entry point of Celery's workers and beat."""

import os

from celery import signals

from foundation.monitoring import logs, publishing
from foundation.workers.app import app

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "leaderboard_site.settings")

# With a receiver for this, Celery sets up no log handlers of its own.
signals.setup_logging.connect(lambda **_: logs.log_as_server(), weak=False)
# A worker may warn before that, as it does when run as root.
signals.celeryd_init.connect(lambda **_: logs.log_as_server(), weak=False)
# Whatever the pool, this is sent in the process that does the work.
signals.task_prerun.connect(lambda **_: publishing.start(), weak=False)
for ending in (signals.worker_process_shutdown, signals.worker_shutdown):
    ending.connect(lambda **_: publishing.publish_now(), weak=False)

__all__ = ["app"]
