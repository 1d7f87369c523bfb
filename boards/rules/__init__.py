"""Modes and their seasons: how they are defined, and how they apply to a moment in time."""
