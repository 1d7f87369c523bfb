"""Summaries of large boards, kept in PostgreSQL for reads while an index is out of reach.

`summary` is the data and its arithmetic, `stored` loads one and follows the outbox with it, and
`upkeep` makes and saves them.
"""
