"""A download that is sent as it is read."""

from collections.abc import AsyncIterator, Generator

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

Chunks = Generator[bytes, None, None]


def attachment(chunks: Chunks, name: str, content_type: str) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        _Stream(chunks),
        content_type=content_type,
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )


class _Stream:
    """An async iterator, because under ASGI Django reads a plain one whole before sending any.

    Django calls `close` when the response ends or the client leaves. It runs on the request's one
    thread, as each read does, so the two never overlap.
    """

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks

    async def __aiter__(self) -> AsyncIterator[bytes]:
        read = sync_to_async(lambda: next(self._chunks, None))
        while (chunk := await read()) is not None:
            yield chunk

    def close(self) -> None:
        self._chunks.close()
