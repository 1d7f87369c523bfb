"""How many feeds one web process keeps open: in all, and for each credential."""

import resource
from collections import Counter
from collections.abc import Hashable

from django.conf import settings

from boards.access.authentication import Caller
from foundation.http.problems import Problem

# Left for ordinary requests and the stores, however many feeds there are.
SPARE_FILES = 512

_open: Counter[Hashable] = Counter()
_ALL = "all"


def take_seat(viewer: Caller | None) -> Hashable:
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    seats = min(settings.LIVE_MAX_CONNECTIONS, max(files - SPARE_FILES, files // 2))
    if _open[_ALL] >= seats:
        raise Problem("overloaded", "This server has all the live feeds it can keep. Try again.")
    holder: Hashable
    if viewer is None:  # Strangers can never take every seat.
        holder, limit = "anonymous", min(settings.LIVE_MAX_ANONYMOUS, seats * 3 // 4)
        who = "Viewers with no credential have"
    elif viewer.player_id is None:
        holder, limit = ("key", viewer.game, viewer.key_id), settings.LIVE_MAX_PER_KEY
        who = "This key has"
    else:  # By player, since a new token is free.
        holder, limit = ("player", viewer.game, viewer.player_id), settings.LIVE_MAX_PER_PLAYER
        who = "This player has"
    if _open[holder] >= limit:
        raise Problem("rate_limited", f"{who} {limit} live feeds open, the limit. Close one first.")
    _open.update((_ALL, holder))
    return holder


def give_up_seat(holder: Hashable) -> None:
    _open.subtract((_ALL, holder))
    if not _open[holder]:
        del _open[holder]
