"""Running several regions: forwarding writes to the owner, promotion, and their checks."""
