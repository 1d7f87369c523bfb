"""Whether this process's region owns writes. It polls, so a promotion needs no restart."""

import functools
import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import Literal, TypeVar

import psycopg
from django.conf import settings

from foundation.regions import ownership
from foundation.regions.ownership import Connection, DatabaseState, Ownership
from foundation.regions.peers import Peers
from foundation.stores.pooling import direct_connection

log = logging.getLogger(__name__)

Result = TypeVar("Result")
# `deposed` is a primary that does not own writes: nothing brings it up to date.
Kind = Literal["starting", "owner", "follower", "deposed"]

# A follower's `asOf` lags by up to its interval. The owner's is longer, since each check commits.
FOLLOWER_CHECKS_EVERY_SECONDS = 0.25
OWNER_CHECKS_EVERY_SECONDS = 0.5
ASKS_PEERS_EVERY_SECONDS = 1
CUT_OFF_AFTER_SECONDS = 2

STARTING = "This process has yet to learn which region owns writes."
NOT_CONFIRMED = "This region's standby is not confirming its writes."
_NEVER = datetime.fromtimestamp(0, UTC)


class RegionRole:
    def __init__(
        self, region: str, addresses: Mapping[str, str], connect: Callable[[], Connection]
    ) -> None:
        self.region = region
        self.addresses = addresses
        self.last_state: DatabaseState | None = None
        # This future completes once the database and the other regions have each been asked once.
        self.started: Future[None] = _uncancellable()
        self._connect = connect
        self._reported = self._recorded = Ownership()
        self._confirmed_at = _NEVER
        self._refusal = STARTING
        self._check_began = time.monotonic()
        self._next_check: Future[str] = _uncancellable()
        self._handing_over = threading.Lock()
        self._wanted = threading.Event()
        self._peers_asked = threading.Event()
        self._stopped = threading.Event()
        for work in (self._poll_peers, self._poll_database):
            threading.Thread(target=work, name="region", daemon=True).start()

    @property
    def ownership(self) -> Ownership:
        stored = self.last_state.ownership if self.last_state else Ownership()
        return self._reported if self._reported.supersedes(stored) else stored

    @property
    def kind(self) -> Kind:
        if (state := self.last_state) is None:
            return "starting"
        if state.is_standby:
            return "follower"
        is_ours = state.ownership.owner == self.region
        return "owner" if is_ours and not self._reported.supersedes(state.ownership) else "deposed"

    @property
    def complete_at(self) -> datetime:
        """The last time at which this database surely had all that any region had acknowledged."""
        swept_at = self.last_state and self.last_state.swept_at
        return max(swept_at or _NEVER, self._confirmed_at if self.kind == "owner" else _NEVER)

    def refusal(self) -> str:
        """Why a write would not be acknowledged now. Empty if, as far as is known, it would."""
        if self.kind in ("follower", "deposed"):
            return f"The region {self.region} does not own writes."
        is_stuck = time.monotonic() - self._check_began > CUT_OFF_AFTER_SECONDS
        return NOT_CONFIRMED if is_stuck else self._refusal

    def confirmation(self) -> Future[str]:
        """Its result is "" once the standby has every earlier commit, or else says why not."""
        with self._handing_over:
            self._wanted.set()
            return self._next_check

    def stop(self) -> None:
        self._stopped.set()
        self._wanted.set()

    def _poll_peers(self) -> None:
        peers = Peers(self.region, self.addresses)
        while not self._stopped.is_set():
            for report in peers.ask().values():
                if report is not None and report.ownership.supersedes(self._reported):
                    self._reported = report.ownership
            self._peers_asked.set()
            if self.kind == "deposed" and self._reported.owner not in ("", self.region):
                self._record_successor()
            self._stopped.wait(ASKS_PEERS_EVERY_SECONDS)

    def _record_successor(self) -> None:
        """Keeps this region deposed after a restart, even if it cannot reach the new owner then."""
        if self._recorded == self._reported:
            return
        try:
            with self._connect() as connection:
                # The new owner's standby is not recorded, or this stale database could later pass
                # for it.
                ownership.record(connection, self._reported._replace(standby=""))
            self._recorded = self._reported
        except psycopg.Error as error:
            log.info("The new owner could not be recorded: %s", error)

    def _poll_database(self) -> None:
        """A check may wait for the standby for as long as it is away, on this one connection."""
        self._peers_asked.wait()  # An owner that was replaced while it was down must not begin.
        connection: Connection | None = None
        while not self._stopped.is_set():
            with self._handing_over:
                self._wanted.clear()
                check, self._next_check = self._next_check, _uncancellable()
            self._check_began, was = time.monotonic(), (self.kind, self._refusal)
            try:
                if connection is None or connection.closed:
                    connection = self._connect()
                    connection.autocommit = True
                self._refusal = self._check_database(connection)
            except psycopg.Error as error:
                log.info("The region's database could not be asked: %s", error)
                self._refusal = "This region's database is not answering."
            self._check_began = time.monotonic()
            check.set_result(self._refusal)
            if not self.started.done():
                self.started.set_result(None)
            if not self._stopped.is_set():
                self._log_change(*was)
            is_owner = self.kind == "owner"
            self._wanted.wait(
                OWNER_CHECKS_EVERY_SECONDS if is_owner else FOLLOWER_CHECKS_EVERY_SECONDS
            )
        if connection is not None:
            connection.close()

    def _check_database(self, connection: Connection) -> str:
        began = datetime.now(UTC)
        state = ownership.read_state(connection)
        if not state.is_standby and self._update_ownership(connection, state):
            state = ownership.read_state(connection)
        self.last_state = state
        if self.kind != "owner":
            return f"The region {self.region} does not own writes."
        if (standby_names := ownership.commit_a_marker(connection)) is None:
            return NOT_CONFIRMED
        standby = state.ownership.standby
        if standby and standby not in ownership.awaited_standbys(standby_names):
            return (
                f"The region {standby} is counted on to have every write, but "
                "synchronous_standby_names no longer names it. Name it again, or run "
                "`flowrank regions release`."
            )
        self._confirmed_at = began
        return ""

    def _update_ownership(self, connection: Connection, state: DatabaseState) -> bool:
        """Claims the first epoch, or names a new standby. Says whether it did."""
        stored = state.ownership
        awaited = ownership.awaited_standbys(state.standby_names)
        standbys = [name for name in awaited if name in self.addresses and name != self.region]
        if self._reported.supersedes(stored):
            return False
        if not stored.epoch and self.region == next(iter(self.addresses)):
            ownership.record(connection, Ownership(1, self.region, standbys[0] if standbys else ""))
        elif stored.owner == self.region and standbys and not stored.standby:
            ownership.name_standby(connection, stored.epoch, standbys[0])
        else:
            return False
        return True

    def _log_change(self, kind: Kind, refusal: str) -> None:
        if self.kind != kind and kind != "starting":
            epoch, owner, _ = self.ownership
            log.warning("Epoch %s belongs to %s; %s is %s", epoch, owner, self.region, self.kind)
        elif self.kind == "owner" and self._refusal not in ("", refusal):
            log.warning("No write is acknowledged. %s", self._refusal)


def _uncancellable() -> Future[Result]:
    """Many callers wait for the future, and one that times out must not cancel it for the rest."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()
    return future


_starting = threading.Lock()


@functools.cache
def _of_this_process() -> RegionRole:
    return RegionRole(settings.REGION, settings.REGIONS, direct_connection)


def here() -> RegionRole:
    with _starting:
        return _of_this_process()


def is_following() -> bool:
    return bool(settings.REGION) and here().kind == "follower"


# A child has none of its parent's threads.
os.register_at_fork(after_in_child=_of_this_process.cache_clear)
