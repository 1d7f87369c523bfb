"""From the inbox to standings: `drain` picks work, `apply` counts it, the `ledger` saves it."""
