"""Who is calling and what they may do: keys, player tokens and permissions."""
