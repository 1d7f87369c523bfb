"""Sends events in batches from a thread. Each one ends in a receipt or in a reported failure."""

import atexit
import logging
import queue
import threading
from collections import deque
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass, field
from typing import Self

import msgspec

from flowrank_client.answers import Answer, Problem, Receipt
from flowrank_client.connection import Connection, decode, pause_seconds
from flowrank_client.errors import FlowRankError
from flowrank_client.events import Event, dated, encode

log = logging.getLogger("flowrank_client")

MAX_BATCH_EVENTS = 1_000
MAX_BATCH_BYTES = 4 * 1024 * 1024 - len(b'{"events":[]}')
GATHER_SECONDS = 0.02

OnFailure = Callable[[Event, FlowRankError], object]


def log_failure(event: Event, error: FlowRankError) -> None:
    log.error("%r failed. %s", event, error)


class _Results(Answer):
    results: list[msgspec.Raw]


class _Result(Answer):
    error: Problem | None = None


@dataclass(eq=False)
class _Pending:
    event: Event
    body: bytes  # Encoded once, so that every attempt has the same meaning.
    outcome: futures.Future[Receipt] = field(default_factory=futures.Future)
    settled: bool = False
    may_be_stored: bool = False  # By an attempt whose outcome is unknown.


class Submitter:
    """Made by `FlowRank.submitter`. Threads may share it."""

    def __init__(
        self, connection: Connection, game: str, max_pending: int, on_failure: OnFailure
    ) -> None:
        if max_pending < 1:
            raise ValueError("max_pending must be at least 1.")
        self._connection = connection
        self._game = game
        self._max_pending = max_pending
        self._on_failure = on_failure
        self._changed = threading.Condition()
        self._pending: dict[_Pending, None] = {}  # Queued or on the way, in the order added.
        self._queue: deque[_Pending] = deque()
        self._last_error: FlowRankError | None = None
        self._stopped = threading.Event()
        self.closed = False
        self._thread = threading.Thread(target=self._run, name="flowrank-submitter", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add(self, event: Event, *, timeout_seconds: float | None = 10) -> futures.Future[Receipt]:
        """Queues the event. Raises `queue.Full` if no room comes free in time."""
        event = dated(event)
        pending = _Pending(event, encode(event, self._game))
        pending.outcome.set_running_or_notify_cancel()
        if not self._thread.is_alive() and not self.closed:
            raise RuntimeError("The submitter's thread is gone. After a fork, make a new client.")
        with self._changed:
            if not self._changed.wait_for(
                lambda: self.closed or len(self._pending) < self._max_pending, timeout_seconds
            ):
                raise queue.Full(f"{self._max_pending} events are waiting to be stored.")
            if self.closed:
                raise RuntimeError("The submitter is closed.")
            self._pending[pending] = None
            self._queue.append(pending)
            self._changed.notify_all()
        return pending.outcome

    def flush(self, timeout_seconds: float | None = 30) -> None:
        """Waits until each event added so far has its outcome, or raises `TimeoutError`."""
        if threading.current_thread() is self._thread:
            raise RuntimeError("A submitter's callback cannot wait for the submitter.")
        with self._changed:
            outcomes = [pending.outcome for pending in self._pending]
        if late := futures.wait(outcomes, timeout_seconds).not_done:
            raise TimeoutError(f"{len(late)} events are still being sent.") from self._last_error

    def close(self, timeout_seconds: float | None = 30) -> list[Event]:
        """Flushes and stops. The events still unconfirmed then fail, and are returned."""
        if self._stopped.is_set() or not self._thread.is_alive():
            return []  # After a fork, what is pending is the parent's to send.
        with self._changed:
            self.closed = True
            self._changed.notify_all()
        try:
            self.flush(timeout_seconds)
        except TimeoutError:
            pass
        finally:
            unconfirmed = self._stop()
        return unconfirmed

    def _stop(self) -> list[Event]:
        atexit.unregister(self.close)
        with self._changed:
            self.closed = True
            self._stopped.set()
            self._queue.clear()
            self._changed.notify_all()
            left = list(self._pending)
        cause = f" The last error was {self._last_error}" if self._last_error else ""
        detail = f"The submitter closed before the server confirmed it. Send it again.{cause}"
        return [
            pending.event
            for pending in left
            if self._settle(pending, FlowRankError(0, "unconfirmed", detail))
        ]

    def _run(self) -> None:
        failures = 0
        try:
            while batch := self._next_batch():
                error = self._send(batch)
                if error is None:
                    failures, self._last_error = 0, None
                    continue
                if self._last_error is None:
                    log.warning("Events will be sent again. %s", error)
                self._last_error = error
                if any(pending.settled for pending in batch):
                    failures = 0
                with self._changed:
                    # At the back, so that they hold up no others. The order makes no difference.
                    self._queue.extend(pending for pending in batch if not pending.settled)
                self._stopped.wait(pause_seconds(error, failures))
                failures += 1
        finally:
            if not self._stopped.is_set():  # Even a crash leaves no event without an outcome.
                self._stop()

    def _next_batch(self) -> list[_Pending]:
        batch: list[_Pending] = []
        room = MAX_BATCH_BYTES
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._stopped.is_set())
            enough = min(MAX_BATCH_EVENTS, self._max_pending)
            self._changed.wait_for(lambda: len(self._queue) >= enough, GATHER_SECONDS)
            while self._queue and len(batch) < MAX_BATCH_EVENTS and not self._stopped.is_set():
                room -= len(self._queue[0].body) + len(b",")
                if room < 0:
                    break
                batch.append(self._queue.popleft())
        return batch

    def _send(self, batch: list[_Pending]) -> FlowRankError | None:
        """Settles what it can, and returns the reason to try the rest again."""
        if self._stopped.is_set():
            return None
        try:
            outcomes = self._post(batch)
        except FlowRankError as error:
            if error.status in (400, 413) and len(batch) > 1:
                # One event spoils the body, or a proxy has a lower limit than the server's.
                half = len(batch) // 2
                return self._send(batch[:half]) or self._send(batch[half:])
            outcomes = [error] * len(batch)
        again = None
        for pending, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, FlowRankError) and outcome.retryable:
                again = outcome
                pending.may_be_stored |= outcome.outcome is not None
            else:
                self._settle(pending, outcome)
        return again

    def _post(self, batch: list[_Pending]) -> list[Receipt | FlowRankError]:
        body = b'{"events":[%s]}' % b",".join(pending.body for pending in batch)
        results = self._connection.call_once(_Results, "POST", "/v1/scores/batch", body, {}).results
        if len(results) != len(batch):
            raise FlowRankError(0, "bad_answer", "The answer does not have one result an event.")
        return [
            FlowRankError(problem.status, problem.code, problem.detail, outcome=problem.outcome)
            if (problem := decode(result, _Result).error)
            else decode(result, Receipt)
            for result in results
        ]

    def _settle(self, pending: _Pending, outcome: Receipt | FlowRankError) -> bool:
        """False if it has its outcome already: closing and a late answer may race."""
        with self._changed:
            if pending.settled:
                return False
            pending.settled = True
        if isinstance(outcome, Receipt):
            pending.outcome.set_result(outcome)
        else:
            if pending.may_be_stored:
                outcome = FlowRankError(outcome.status, outcome.code, outcome.detail, 0, "unknown")
            try:
                self._on_failure(pending.event, outcome)
            except Exception:
                log.exception("on_failure raised an error for %r. %s", pending.event, outcome)
            pending.outcome.set_exception(outcome)
        with self._changed:
            del self._pending[pending]
            self._changed.notify_all()
        return True
