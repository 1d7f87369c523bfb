"""Rate limits. Each web process counts for itself, so they cost no round trip and need no store."""

import time
from collections.abc import Hashable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from boards.access.authentication import Caller
from foundation.http.address import of_client
from foundation.http.problems import Problem

BURST_SECONDS = 1
MAX_CALLERS = 100_000


class Allowances:
    """For each caller, the time until which their rate has been spent."""

    def __init__(self) -> None:
        self._spent_until: dict[Hashable, float] = {}
        self._older: dict[Hashable, float] = {}

    def wait_seconds(self, who: Hashable, rate: int, now: float) -> float:
        """Spends one request and gives 0, or gives how long until that can be done."""
        wait = self.overdraft_seconds(who, now, 1 / rate)
        if not wait:
            self.spend(who, rate, now, 1)
        return wait

    def overdraft_seconds(self, who: Hashable, now: float, cost_seconds: float = 0) -> float:
        over = self._spent(who, now) - now + cost_seconds - BURST_SECONDS
        return over if over > 1e-6 else 0  # Not a rounding error.

    def spend(self, who: Hashable, rate: int, now: float, count: int) -> None:
        if len(self._spent_until) >= MAX_CALLERS:  # Those not heard of since last time are dropped.
            self._older, self._spent_until = self._spent_until, {}
        self._spent_until[who] = self._spent(who, now) + count / rate

    def _spent(self, who: Hashable, now: float) -> float:
        return max(now, self._spent_until.get(who) or self._older.get(who, 0))


_allowances = Allowances()


class CallerRateThrottle(BaseThrottle):
    """By key, by player for a token, and by address for a reader with neither."""

    def allow_request(self, request: Request, view: Any) -> bool:
        caller: Any = request.auth
        if not (rate := _rate_of(caller)):
            return True
        who: Hashable
        if caller is None:
            who = of_client(request._request)
        elif caller.player_id is None:
            who = (caller.key_id, rate)  # A new rate starts afresh.
        else:
            who = (caller.game_id, caller.player_id)
        self._wait = _allowances.wait_seconds(who, rate, time.monotonic())
        return not self._wait

    def wait(self) -> float:
        return self._wait


def admit_stranger(request: HttpRequest) -> None:
    """A public page spends from the same allowance as its address's reads of the API."""
    rate = _rate_of(None)
    if rate and (wait := _allowances.wait_seconds(of_client(request), rate, time.monotonic())):
        raise refusal(None, wait)


def count_batch(caller: Caller, event_count: int) -> None:
    """A batch may overdraw its key, or one larger than the rate could never be sent.

    Those that were let in beside it, as one request each, are then refused here.
    """
    if caller.rate and event_count > 1:
        who, now = (caller.key_id, caller.rate), time.monotonic()
        if wait := _allowances.overdraft_seconds(who, now):
            raise refusal(caller, wait)
        _allowances.spend(who, caller.rate, now, event_count - 1)


def refusal(caller: Caller | None, wait_seconds: float) -> Problem:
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
