"""Celery's scheduler, at a fraction of its idle cost."""

from celery.beat import PersistentScheduler


class PunctualScheduler(PersistentScheduler):
    def adjust(self, n: float, drift: float = 0) -> float:
        """Celery wakes 10 ms before each task and spins until it is due; this sleeps instead."""
        return n
