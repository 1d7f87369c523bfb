"""Reading a board. `source` picks where a cut comes from: the index, standings or final results."""
