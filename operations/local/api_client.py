"""Calls the install's own API. It uses http.client, which ignores proxy settings."""

import json
import time
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from typing import Any

from operations.local.ports import HOST


class ApiError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_temporary(self) -> bool:
        return self.status in (None, 429, 503)


@dataclass(frozen=True)
class ApiClient:
    port: int
    key: str = ""
    timeout_seconds: float = 10

    def request(self, method: str, path: str, body: object = None) -> bytes:
        headers = {"Content-Type": "application/json"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        try:
            with closing(HTTPConnection(HOST, self.port, timeout=self.timeout_seconds)) as server:
                server.request(method, path, None if body is None else json.dumps(body), headers)
                response = server.getresponse()
                answer = response.read()
        except (OSError, HTTPException) as error:
            raise ApiError(f"{method} {path} got no answer: {error}") from None
        if response.status >= 300:
            detail = answer[:500].decode(errors="replace")
            raise ApiError(f"{method} {path} answered {response.status}: {detail}", response.status)
        return answer

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Retries for half a minute, as a game server would: a repeated event counts once."""
        deadline = time.monotonic() + 30
        while True:
            try:
                return json.loads(self.request(method, path, body) or "null")
            except ApiError as error:
                if not error.is_temporary or time.monotonic() > deadline:
                    raise
            time.sleep(0.5)

    def submit(self, events: list[dict[str, object]]) -> dict[str, dict[str, str]]:
        """Sends a batch, and gives the error of each event that was refused, by its ID."""
        results = self.call("POST", "/v1/scores/batch", {"events": events})["results"]
        return {each["eventId"]: each["error"] for each in results if each["status"] == "error"}
