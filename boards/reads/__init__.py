"""Reading a board.

`address` finds the board that an ID means. A read (`top`, `answers`, `friends`, `lookups`,
`distribution`, `player_standings`) puts one of the `queries` to `dispatch`, which chooses among the
`sources`. The read then turns the slice that comes back into `entries`, as its viewer may see them.
"""
