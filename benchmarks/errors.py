class BenchmarkError(Exception):
    """The run cannot go on. The message says why, and what to do."""
