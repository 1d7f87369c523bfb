"""Decisions. `decide` and `bulk` rule on `events` or `players`, and append to the `log`."""
