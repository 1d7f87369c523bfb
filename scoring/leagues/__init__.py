"""Leagues: moving players between tiers when a season ends."""
