"""Modes: the list, and the form with its preview of seasons."""
