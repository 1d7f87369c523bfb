"""An API answer that is sent as it is made, at the pace at which its client reads."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from foundation.http.messages import Headers, Receive, Reply, Scope, Send


def streamed(
    status: int, headers: Headers, make_chunks: Callable[[], AsyncGenerator[bytes, None]]
) -> Reply:
    """An error aborts the response, so that no client mistakes a partial body for a whole one."""

    async def stream(scope: Scope, receive: Receive, send: Send, all_headers: Headers) -> None:
        await send({"type": "http.response.start", "status": status, "headers": all_headers})
        leaving = asyncio.create_task(_disconnection(receive))
        try:
            async with aclosing(make_chunks()) as chunks:
                async for chunk in chunks:
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
                    if leaving.done():
                        return
            await send({"type": "http.response.body", "body": b""})
        finally:
            leaving.cancel()

    return Reply(status, b"", headers, stream)


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
