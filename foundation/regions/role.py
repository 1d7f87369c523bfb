"""This process's part: the owner's or a follower's. It follows the database, with no restart."""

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
from foundation.regions.ownership import Line, Look, Ownership
from foundation.regions.peers import Peers
from foundation.stores.pooling import direct_connection

log = logging.getLogger(__name__)

Result = TypeVar("Result")
# `deposed` is a primary that does not own writes: nothing brings it up to date.
Kind = Literal["starting", "owner", "follower", "deposed"]

# A follower's `asOf` is up to this much older for it. An owner's every look is a commit.
FOLLOWER_LOOKS_EVERY_SECONDS = 0.25
OWNER_LOOKS_EVERY_SECONDS = 0.5
ASKS_PEERS_EVERY_SECONDS = 1
CUT_OFF_AFTER_SECONDS = 2

STARTING = "This process has yet to learn which region owns writes."
NOT_CONFIRMED = "This region's standby is not confirming its writes."
_NEVER = datetime.fromtimestamp(0, UTC)


class Role:
    def __init__(
        self, region: str, addresses: Mapping[str, str], connect: Callable[[], Line]
    ) -> None:
        self.region = region
        self.addresses = addresses
        self.last_look: Look | None = None
        # Is done once the database and the other regions have each been tried.
        self.started: Future[None] = _uncancellable()
        self._connect = connect
        self._heard = self._remembered = Ownership()
        self._confirmed_at = _NEVER
        self._refusal = STARTING
        self._turn_began = time.monotonic()
        self._next_turn: Future[str] = _uncancellable()
        self._handing_over = threading.Lock()
        self._wanted = threading.Event()
        self._peers_asked = threading.Event()
        self._stopped = threading.Event()
        for work in (self._listen_to_peers, self._watch_database):
            threading.Thread(target=work, name="region", daemon=True).start()

    @property
    def ownership(self) -> Ownership:
        stored = self.last_look.ownership if self.last_look else Ownership()
        return self._heard if self._heard.supersedes(stored) else stored

    @property
    def kind(self) -> Kind:
        if (look := self.last_look) is None:
            return "starting"
        if look.is_standby:
            return "follower"
        is_ours = look.ownership.owner == self.region
        return "owner" if is_ours and not self._heard.supersedes(look.ownership) else "deposed"

    @property
    def vouched_at(self) -> datetime:
        """The last time at which this database surely had all that any region had acknowledged."""
        swept_at = self.last_look and self.last_look.swept_at
        return max(swept_at or _NEVER, self._confirmed_at if self.kind == "owner" else _NEVER)

    def refusal(self) -> str:
        """Why a write would not be acknowledged now. Empty if, as far as is known, it would."""
        if self.kind in ("follower", "deposed"):
            return f"The region {self.region} does not own writes."
        is_stuck = time.monotonic() - self._turn_began > CUT_OFF_AFTER_SECONDS
        return NOT_CONFIRMED if is_stuck else self._refusal

    def confirmation(self) -> Future[str]:
        """Comes to nothing once all that was committed before this call is safe, or to why not."""
        with self._handing_over:
            self._wanted.set()
            return self._next_turn

    def stop(self) -> None:
        self._stopped.set()
        self._wanted.set()

    def _listen_to_peers(self) -> None:
        peers = Peers(self.region, self.addresses)
        while not self._stopped.is_set():
            for report in peers.ask().values():
                if report is not None and report.ownership.supersedes(self._heard):
                    self._heard = report.ownership
            self._peers_asked.set()
            if self.kind == "deposed" and self._heard.owner not in ("", self.region):
                self._remember_successor()
            self._stopped.wait(ASKS_PEERS_EVERY_SECONDS)

    def _remember_successor(self) -> None:
        """So that it stays deposed through a restart, whomever it can reach then."""
        if self._remembered == self._heard:
            return
        try:
            with self._connect() as line:
                # With no standby, or this database might one day pass for it.
                ownership.record(line, self._heard._replace(standby=""))
            self._remembered = self._heard
        except psycopg.Error as error:
            log.info("The new owner could not be recorded: %s", error)

    def _watch_database(self) -> None:
        """A turn may wait for the standby for as long as it is away, on this one connection."""
        self._peers_asked.wait()  # An owner that was replaced while it was down must not begin.
        line: Line | None = None
        while not self._stopped.is_set():
            with self._handing_over:
                self._wanted.clear()
                turn, self._next_turn = self._next_turn, _uncancellable()
            self._turn_began, was = time.monotonic(), (self.kind, self._refusal)
            try:
                if line is None or line.closed:
                    line = self._connect()
                    line.autocommit = True
                self._refusal = self._take_turn(line)
            except psycopg.Error as error:
                log.info("The region's database could not be asked: %s", error)
                self._refusal = "This region's database is not answering."
            self._turn_began = time.monotonic()
            turn.set_result(self._refusal)
            self._note_started()
            if not self._stopped.is_set():
                self._log_change(*was)
            is_owner = self.kind == "owner"
            self._wanted.wait(
                OWNER_LOOKS_EVERY_SECONDS if is_owner else FOLLOWER_LOOKS_EVERY_SECONDS
            )
        if line is not None:
            line.close()

    def _take_turn(self, line: Line) -> str:
        began = datetime.now(UTC)
        look = ownership.look(line)
        if not look.is_standby and self._amend(line, look):
            look = ownership.look(line)
        self.last_look = look
        if self.kind != "owner":
            return f"The region {self.region} does not own writes."
        if (standby_names := ownership.commit_a_marker(line)) is None:
            return NOT_CONFIRMED
        standby = look.ownership.standby
        if standby and standby not in ownership.awaited_standbys(standby_names):
            return (
                f"The region {standby} is counted on to have every write, but "
                "synchronous_standby_names no longer names it. Name it again, or run "
                "`flowrank regions release`."
            )
        self._confirmed_at = began
        return ""

    def _amend(self, line: Line, look: Look) -> bool:
        """Claims the first epoch, or names a new standby. Says whether it did."""
        stored = look.ownership
        awaited = ownership.awaited_standbys(look.standby_names)
        standbys = [name for name in awaited if name in self.addresses and name != self.region]
        if self._heard.supersedes(stored):
            return False
        if not stored.epoch and self.region == next(iter(self.addresses)):
            ownership.record(line, Ownership(1, self.region, standbys[0] if standbys else ""))
        elif stored.owner == self.region and standbys and not stored.standby:
            ownership.name_standby(line, stored.epoch, standbys[0])
        else:
            return False
        return True

    def _note_started(self) -> None:
        if not self.started.done():
            self.started.set_result(None)

    def _log_change(self, kind: Kind, refusal: str) -> None:
        if self.kind != kind and kind != "starting":
            epoch, owner, _ = self.ownership
            log.warning("Epoch %s belongs to %s; %s is %s", epoch, owner, self.region, self.kind)
        elif self.kind == "owner" and self._refusal not in ("", refusal):
            log.warning("No write is acknowledged. %s", self._refusal)


def _uncancellable() -> Future[Result]:
    """Many wait for it, and one who gives up must not end it for the rest."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()
    return future


_starting = threading.Lock()


@functools.cache
def _of_this_process() -> Role:
    return Role(settings.REGION, settings.REGIONS, direct_connection)


def here() -> Role:
    with _starting:
        return _of_this_process()


def is_following() -> bool:
    return bool(settings.REGION) and here().kind == "follower"


# A child has none of its parent's threads.
os.register_at_fork(after_in_child=_of_this_process.cache_clear)
