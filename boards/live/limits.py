"""How many feeds one web process keeps open, in all and for each credential."""

import resource
from collections import Counter
from collections.abc import Hashable

from django.conf import settings

from boards.access.authentication import Caller
from foundation.http.problems import Problem

# File descriptors that are left for ordinary requests and the stores, however many feeds are open.
SPARE_FILES = 512

_open: Counter[Hashable] = Counter()


def count_opened(viewer: Caller | None, open_in_all: int) -> None:
    """Refuses a feed that would exceed a limit."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    capacity = min(settings.LIVE_MAX_CONNECTIONS, max(files - SPARE_FILES, files // 2))
    if open_in_all >= capacity:
        raise Problem("overloaded", "This server has all the live feeds it can keep. Try again.")
    if viewer is None:  # Anonymous viewers must always leave room for the others.
        limit = min(settings.LIVE_MAX_ANONYMOUS, capacity * 3 // 4)
        who = "Viewers with no credential have"
    elif viewer.player_id is None:
        limit, who = settings.LIVE_MAX_PER_KEY, "This key has"
    else:
        limit, who = settings.LIVE_MAX_PER_PLAYER, "This player has"
    if _open[_holder(viewer)] >= limit:
        raise Problem("rate_limited", f"{who} {limit} live feeds open, the limit. Close one first.")
    _open[_holder(viewer)] += 1


def count_closed(viewer: Caller | None) -> None:
    _open[holder := _holder(viewer)] -= 1
    if not _open[holder]:
        del _open[holder]


def _holder(viewer: Caller | None) -> Hashable:
    """Tokens are counted by their player, who could get any number of them."""
    return viewer and (viewer.game, viewer.player_id or viewer.key_id)
