"""What the console has as a whole. Each screen is in the `admin` package of its app."""
