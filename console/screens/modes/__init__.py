"""Modes: the list, a mode's rules, and the form with its rewards and preview of seasons."""
