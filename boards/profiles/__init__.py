"""Who is ranked: players, their friends, and teams."""
