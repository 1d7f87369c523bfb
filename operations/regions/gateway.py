"""Stands before the web process of a region, and decides where each request is answered.

                 the owner                         any other region
boards, pages    here                              here
the rest of /v1  here, answered once confirmed     forwarded to the owner
the console      here; changes once confirmed      redirected to the owner
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from django.urls import re_path

from foundation.http.handler import ApiHandler
from foundation.http.messages import ApiRequest, Receive, Reply, Scope, Send, reply
from foundation.http.problems import Problem
from foundation.http.views import READS, AsyncAPIView, problem_reply
from foundation.regions import fence, peers, serving
from foundation.regions.role import RegionRole
from operations.regions.forwarding import Forwarder

Application = Callable[[Scope, Receive, Send], Awaitable[None]]
Answering = Callable[[ApiRequest], Awaitable[Reply]]

_DESCRIPTIONS = ("/v1/docs", "/v1/openapi.json")
# These statuses reveal nothing about stored data, so they need no confirmation.
_PLAIN_REFUSALS = {400, 401, 403, 405, 408, 413, 429, 500, 503}


class Gateway:
    def __init__(self, application: Application, here: RegionRole) -> None:
        self._application = application
        self._here = here
        # The owner lets a caller with no credential read only public modes. It never sees their
        # cookie or whether they sent a request ID, so this region decides what may be cached.
        self._forward = _handler("Forwarded", Forwarder(here).forward, has_public_reads=True)
        self._redirect = _handler("Redirected", self._redirected)
        self._report = _handler("RegionView", self._reported, any_host=True)
        self._readiness = _handler("ReadyView", self._ready, any_host=True)
        self._refuse = _handler("Unconfirmed", self._refused)
        self._withhold = _handler("Unconfirmed", self._withheld)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._application
        if scope["type"] == "http":
            if scope["path"] not in (peers.PATH, "/healthz"):
                await serving.await_start(self._here)
            handler = self._handler_of(scope["path"], scope["method"])
        await handler(scope, receive, send)

    def _handler_of(self, path: str, method: str) -> Application:
        is_owner = self._here.kind == "owner"
        if path.startswith("/v1/"):
            if path.startswith("/v1/boards/") or path in _DESCRIPTIONS or method == "OPTIONS":
                return self._application
            return self._once_confirmed if is_owner else self._forward
        if path.startswith("/admin/"):
            if not is_owner:
                return self._redirect
            return self._application if method in READS else self._once_confirmed
        if path == "/readyz" and not is_owner:
            return self._readiness
        return self._report if path == peers.PATH else self._application

    async def _once_confirmed(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Holds the answer until the standby confirms. Even a read can acknowledge an event."""
        if self._here.refusal():  # Each commit would hold a connection until the standby is back.
            await self._refuse(scope, receive, send)
            return
        is_withheld = False

        async def send_if_confirmed(message: Mapping[str, Any]) -> None:
            nonlocal is_withheld
            if "status" in message and message["status"] not in _PLAIN_REFUSALS:
                try:
                    await fence.confirmed(self._here)
                except fence.Unconfirmed:
                    is_withheld = True
                    await self._withhold(scope, _nothing_more, send)
            if not is_withheld:
                await send(message)

        await self._application(scope, receive, send_if_confirmed)

    async def _refused(self, request: ApiRequest) -> Reply:
        reason = self._here.refusal() or "This region was not ready to take it."
        raise Problem("unavailable", f"{reason} Send this again unchanged.")

    async def _withheld(self, request: ApiRequest) -> Reply:
        detail = (
            "This region's standby did not confirm it in time, so it may or may not have been "
            "taken. Send this again unchanged."
        )
        raise Problem("unavailable", detail, is_outcome_unknown=request.method not in READS)

    async def _redirected(self, request: ApiRequest) -> Reply:
        address = serving.address_of_owner(self._here)
        return Reply(303, b"", [(b"location", address.encode() + request.target)])

    async def _reported(self, request: ApiRequest) -> Reply:
        return reply(peers.Report.of(self._here.region, self._here.kind, self._here.ownership))

    async def _ready(self, request: ApiRequest) -> Reply:
        serving.check_in_touch(self._here)
        return reply({"status": "ready"})


async def _nothing_more() -> Mapping[str, Any]:
    return {"type": "http.request"}


def _handler(
    name: str, answering: Answering, *, any_host: bool = False, has_public_reads: bool = False
) -> ApiHandler:
    """Wraps `answering` in an `ApiHandler`, which adds the host check, headers and metrics."""

    class View(AsyncAPIView):
        async def dispatch(self, request: ApiRequest, **_: str) -> Reply:  # type: ignore[override]
            try:
                return await answering(request)
            except Exception as error:
                await request.discard_body()
                return problem_reply(error)
            finally:
                request.release()

    View.__name__, View.has_public_reads = name, has_public_reads
    return ApiHandler([re_path("", View.as_view())], any_host=any_host)
