"""Changing what counts after it was accepted: corrections, and external verdicts."""
