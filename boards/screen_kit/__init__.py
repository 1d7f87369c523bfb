"""What every screen is built from. The packages above this one use it too."""
