"""Finds and repairs drift: an index that differs from the standings, standings that differ from
the events, or final results that fail their checksum.
"""
