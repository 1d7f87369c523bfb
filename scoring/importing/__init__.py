"""Importing a file of scores. Start at `job`, which reads the file with `reading`."""
