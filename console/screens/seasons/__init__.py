"""A season's own pages: its steps, finalizing it, and its final results."""
