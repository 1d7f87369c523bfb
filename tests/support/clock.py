from contextlib import contextmanager
from datetime import datetime

import time_machine

from boards.models import Mode, Season


@contextmanager
def clock_at(moment):
    """Moves this process's clock, which then runs on. PostgreSQL's stays."""
    outermost = not time_machine.escape_hatch.is_travelling()
    with time_machine.travel(datetime.fromisoformat(moment)):
        try:
            yield
        finally:
            if outermost:  # Or the workers would go through every season up to the real date.
                Mode.objects.update(next_opening_at=None)
                Season.objects.update(next_step_at=None)
