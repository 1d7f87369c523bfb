"""A score's way in: `accepting` stores it, `applying` counts it, `indexing` shows it."""
