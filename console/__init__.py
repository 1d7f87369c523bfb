"""The web console: its frame, sign-in, home page and the managers' screens.

The moderators' screens are in `moderation.admin`.
"""
