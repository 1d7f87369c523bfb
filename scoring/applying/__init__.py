"""From the inbox to standings: `drain` picks work, `apply` counts it, `mode_standings` saves."""
