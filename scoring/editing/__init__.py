"""Changing a mode's rules and seasons, as far as the events already stored allow."""
