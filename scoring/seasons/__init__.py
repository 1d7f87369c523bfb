"""A season's way to payout: `lifecycle` by the clock, `transitions` by hand, then `finalize`."""
