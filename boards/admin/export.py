"""A board as a download."""

from contextlib import closing
from typing import cast

from django import forms
from django.http import Http404, HttpRequest, StreamingHttpResponse

from boards.admin.kit.streaming import Chunks, attachment
from boards.models import Revision
from boards.reads.address import Address
from boards.results.export import Format, exporting

CONTENT_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}


class ExportForm(forms.Form):
    format = forms.ChoiceField(choices=[(name, name) for name in CONTENT_TYPES])
    revision = forms.IntegerField(required=False, min_value=1)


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
    chunks = _chunks(address, format, revision.number if revision else None)
    return attachment(chunks, f"{name}.{format}", CONTENT_TYPES[format])


def _chunks(address: Address, format: Format, revision: int | None) -> Chunks:
    """Connects at the first read, so a response that is never sent holds nothing."""
    # An unfinished COPY must be ended before its connection can be.
    with (
        exporting(address, format, revision) as export,
        closing(cast(Chunks, export.chunks)) as chunks,
    ):
        yield from chunks
