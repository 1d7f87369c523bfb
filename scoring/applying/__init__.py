"""From the inbox to standings: `drain` picks work, `standings` counts it, `apply` commits it."""
