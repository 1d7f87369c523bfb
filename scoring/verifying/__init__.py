"""Holds the index against the standings, and those against the events, and repairs what differs."""
