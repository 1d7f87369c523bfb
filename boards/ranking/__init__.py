"""What a rank is: scores, the order, and the index's layout."""
