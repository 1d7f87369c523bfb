"""Signing in: the limit on wrong passwords, and the optional second factor."""
