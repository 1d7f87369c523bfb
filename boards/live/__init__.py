"""The live feed.

A worker publishes a board's new version (`announcements`). In each web process, one `broadcaster`
for that board reads each distinct view once (`views`) and offers it to its subscribers. Each
`subscriber` writes what has changed for it to its own socket or event stream (`consumers`).
"""
