"""What a rank is: scores, the policies that reduce events, the order, and the index's layout."""
