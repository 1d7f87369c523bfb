"""The parts of Celery's processes that differ from its own."""
