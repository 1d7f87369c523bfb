from datetime import datetime

import time_machine


def clock_at(moment):
    """Moves this process's clock, which then runs on. PostgreSQL's stays."""
    return time_machine.travel(datetime.fromisoformat(moment))
