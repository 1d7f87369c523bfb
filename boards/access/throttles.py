"""Rate limits: by key, by player for a token, and by address for a reader with neither."""

from collections.abc import Hashable
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest

from boards.access.authentication import Caller
from foundation.http.address import of_client
from foundation.http.problems import Problem
from foundation.stores.allowances import Allowances

_allowances = Allowances("requests", burst_seconds=1)


def admit(request: HttpRequest, caller: Caller | None = None) -> None:
    """Applies the rate limit. Public pages and the API share each address's allowance."""
    if not (rate := _rate_of(caller)):
        return
    who: Hashable
    if caller is None:
        who = of_client(request)
    elif caller.player_id is None:
        who = ("key", caller.key_id, rate)  # A new rate starts afresh.
    else:
        who = ("player", caller.game_id, caller.player_id)
    if wait_seconds := _allowances.take(who, rate):
        raise _refusal(caller, wait_seconds)


def count_batch(caller: Caller, event_count: int) -> None:
    """Counts a batch's events against its key's rate limit.

    A batch may exceed the allowance that is left, or one larger than the rate could never be sent.
    Other batches that were admitted at the same moment, as one request each, are then refused here.
    """
    if caller.rate and event_count > 1:
        who = ("key", caller.key_id, caller.rate)
        if wait_seconds := _allowances.take(who, caller.rate, event_count - 1, on_credit=True):
            raise _refusal(caller, wait_seconds)


def _refusal(caller: Caller | None, wait_seconds: float) -> Problem:
    if caller is None:
        who = "An address with no credential"
    else:
        who = "This key" if caller.player_id is None else "A player"
    detail = (
        f"{who} is limited to {_rate_of(caller):,} requests or events a second. "
        "Send this again after the time in Retry-After."
    )
    return Problem("rate_limited", detail, retry_after=timedelta(seconds=max(wait_seconds, 1)))


def _rate_of(caller: Caller | None) -> int:
    if caller is None:
        return int(settings.ANONYMOUS_RATE_LIMIT)
    return caller.rate if caller.player_id is None else int(settings.PLAYER_RATE_LIMIT)
