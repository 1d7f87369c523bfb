"""Catching a cheat and correcting the board: cases, decisions, and a player's privacy."""
