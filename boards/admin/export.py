"""A board as a download."""

from collections.abc import Generator
from contextlib import closing
from typing import cast

from asgiref.sync import sync_to_async
from django import forms
from django.http import Http404, HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header

from boards.models import Revision
from boards.reads.address import Address
from boards.results.export import Format, exporting

CONTENT_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}

Chunks = Generator[bytes, None, None]


class ExportForm(forms.Form):
    format = forms.ChoiceField(choices=[(name, name) for name in CONTENT_TYPES])
    revision = forms.IntegerField(required=False, min_value=1)


class _Stream:
    """Asynchronous, because under ASGI Django reads a plain iterator whole before it sends any.

    Django calls `close` when the response ends or the client leaves. It runs on the request's one
    thread, as each read does, so the two never overlap.
    """

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks

    def __aiter__(self) -> "_Stream":
        return self

    async def __anext__(self) -> bytes:
        chunk = await sync_to_async(self._read)()
        if chunk is None:
            raise StopAsyncIteration
        return chunk

    def close(self) -> None:
        self._chunks.close()

    def _read(self) -> bytes | None:
        return next(self._chunks, None)


def download(request: HttpRequest, address: Address) -> StreamingHttpResponse:
    form = ExportForm(request.GET)
    if not form.is_valid():
        raise Http404("An export takes format=csv or format=jsonl, and a revision's number.")
    format, asked = form.cleaned_data["format"], form.cleaned_data["revision"]
    revisions = Revision.objects.filter(season_id=address.season.id or 0)
    revision = (revisions.filter(number=asked) if asked else revisions).first()
    if asked and revision is None:
        raise Http404(f"{address.board_id} has no revision {asked}.")
    name = address.board_id.replace(":", "_") + (f"_revision-{revision.number}" if revision else "")
    return StreamingHttpResponse(
        _Stream(_chunks(address, format, revision.number if revision else None)),
        content_type=CONTENT_TYPES[format],
        headers={"Content-Disposition": content_disposition_header(True, f"{name}.{format}")},
    )


def _chunks(address: Address, format: Format, revision: int | None) -> Chunks:
    """Connects at the first read, so a response that is never sent holds nothing."""
    # An unfinished COPY must be ended before its connection can be.
    with (
        exporting(address, format, revision) as export,
        closing(cast(Chunks, export.chunks)) as chunks,
    ):
        yield from chunks
