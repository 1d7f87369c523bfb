"""From the inbox to standings: `drain` picks the work, `apply` counts it, `storage` writes it."""
