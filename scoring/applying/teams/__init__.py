"""Teams' standings, each of which is the total of a roster."""
