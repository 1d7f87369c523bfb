"""Seasons: the list, a manual season's form, entrants, steps, finalizing and final results."""
