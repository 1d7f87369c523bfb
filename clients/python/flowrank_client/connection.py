"""HTTP calls, and when to make them again. Every call that this package makes is safe to repeat."""

import random
import re
import time
from collections.abc import Mapping
from decimal import Decimal
from typing import TypeVar

import httpx
import msgspec

from flowrank_client.answers import Problem
from flowrank_client.errors import FlowRankError

FIRST_BACKOFF_SECONDS = 0.2
LONGEST_BACKOFF_SECONDS = 5

T = TypeVar("T")
Parameter = str | int | list[str] | list[int] | None
Query = Mapping[str, Parameter]


class Connection:
    def __init__(self, url: str, key: str | None, timeout_seconds: float, retry_seconds: float):
        if not re.match(r"https?://[^/]", url):
            raise ValueError("url must start with http:// or https:// and name a host.")
        headers = {"Content-Type": "application/json"}
        if key is not None:
            # Checked here, because httpx would quote a bad header in its error.
            if not re.fullmatch(r"[!-~]+", key.strip()):
                raise ValueError("key must be the text of a key or a player token.")
            headers["Authorization"] = f"Bearer {key.strip()}"
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout_seconds)
        self._retry_seconds = retry_seconds

    def close(self) -> None:
        self._http.close()

    def call(
        self, shape: type[T], method: str, path: str, body: bytes = b"", **query: Parameter
    ) -> T:
        deadline = time.monotonic() + self._retry_seconds
        failures, outcome = 0, None
        while True:
            try:
                return self.call_once(shape, method, path, body, query)
            except FlowRankError as error:
                # An earlier attempt may have taken effect, whatever became of this one.
                error.outcome = outcome = outcome or error.outcome
                pause = pause_seconds(error, failures)
                if not error.retryable or time.monotonic() + pause > deadline:
                    raise
            time.sleep(pause)
            failures += 1

    def call_once(self, shape: type[T], method: str, path: str, body: bytes, query: Query) -> T:
        params = {name: value for name, value in query.items() if value is not None}
        try:
            response = self._http.request(method, path, content=body, params=params)
        except httpx.RequestError as error:
            raise FlowRankError(0, "network_error", f"No answer came: {error!r}") from error
        if not response.is_success:
            raise _refusal(response)
        return decode(response.content, shape)


def decode(answer: bytes | msgspec.Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.Decoder(shape, float_hook=Decimal).decode(answer)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FlowRankError(0, "bad_answer", f"The answer is not FlowRank's: {error}") from error


def pause_seconds(error: FlowRankError, earlier_failures: int) -> float:
    """Jittered, so that senders who were refused together do not come back together."""
    backoff = min(LONGEST_BACKOFF_SECONDS, FIRST_BACKOFF_SECONDS * 2 ** min(earlier_failures, 10))
    return error.retry_after_seconds + random.uniform(backoff / 2, backoff)


def _refusal(response: httpx.Response) -> FlowRankError:
    status = response.status_code
    header = response.headers.get("Retry-After", "")
    retry_after = int(header) if re.fullmatch(r"[0-9]{1,6}", header) else 0
    try:
        problem = decode(response.content, Problem)
    except FlowRankError:  # A proxy's own page.
        return FlowRankError(status, "http_error", f"The answer was HTTP {status}.", retry_after)
    return FlowRankError(status, problem.code, problem.detail, retry_after, problem.outcome)
