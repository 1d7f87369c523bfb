"""Carries into a restored database what the old one learned later, and no game server sends again.

Every step compares the two databases and makes its changes through the product's own functions. So
it is safe to run again, and a newer choice made during the restore hold stands.
"""
