"""A board, or a final season's rewards, as a download."""

import codecs
from typing import Any

from django import forms
from django.http import Http404, HttpRequest, StreamingHttpResponse

from boards.models import Revision
from boards.reads.address import Address
from boards.results import rewards_export
from boards.results.export import Format, exporting
from boards.results.rewards import Payout
from boards.screen_kit.streaming import Chunks, attachment

CONTENT_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}


class ExportForm(forms.Form):
    format = forms.ChoiceField(choices=[(name, name) for name in CONTENT_TYPES])
    revision = forms.IntegerField(required=False, min_value=1)
    # Excel needs the mark to read UTF-8. A program may take it for part of the first heading.
    utf8Mark = forms.BooleanField(required=False)
    rewardColumns = forms.BooleanField(required=False)


def download(request: HttpRequest, address: Address) -> StreamingHttpResponse:
    options = _options(request)
    revisions = Revision.objects.filter(season_id=address.season.id or 0)
    number, has_rewards = options["revision"], options["rewardColumns"]
    revision = (revisions.filter(number=number) if number else revisions).first()
    if (number or has_rewards) and revision is None:
        raise Http404(f"{address.board_id} has no revision {number or 1}.")
    chunks = _chunks(address, options["format"], revision.number if revision else None, has_rewards)
    return _file(options, chunks, address.board_id, revision)


def download_rewards(request: HttpRequest, revision: Revision) -> StreamingHttpResponse:
    options = _options(request)
    chunks = rewards_export.chunks(Payout(revision), options["format"])
    return _file(options, chunks, f"{revision.season}:rewards", revision)


def _options(request: HttpRequest) -> dict[str, Any]:
    form = ExportForm(request.GET)
    if not form.is_valid():
        raise Http404("An export takes format=csv or format=jsonl, and a revision's number.")
    return form.cleaned_data


def _file(
    options: dict[str, Any], chunks: Chunks, subject: str, revision: Revision | None
) -> StreamingHttpResponse:
    def marked() -> Chunks:
        yield codecs.BOM_UTF8
        yield from chunks

    format = options["format"]
    name = subject.replace(":", "_") + (f"_revision-{revision.number}" if revision else "")
    body = marked() if options["utf8Mark"] and format == "csv" else chunks
    return attachment(body, f"{name}.{format}", CONTENT_TYPES[format])


def _chunks(address: Address, format: Format, revision: int | None, has_rewards: bool) -> Chunks:
    """Connects at the first read, so a response that is never sent holds nothing."""
    with exporting(address, format, revision, reward_columns=has_rewards) as export:
        yield from export.chunks
