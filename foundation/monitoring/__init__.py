"""Counting and logging in each process. `operations.monitoring` reads what they all counted."""
