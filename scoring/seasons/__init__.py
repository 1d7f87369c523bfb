"""A season's way to its payout: `lifecycle` by the clock, `transitions` by hand, then `finalize`."""
