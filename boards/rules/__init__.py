"""Modes and their seasons: how they are defined, changed, and applied to a moment in time."""
