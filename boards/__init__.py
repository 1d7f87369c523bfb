"""Games, keys, modes, seasons and players; the order and the index; everything that reads."""
