"""Refused messages, kept until they are retried, discarded or erased."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from django.db import transaction
from django.db.models import BinaryField, F, Func, IntegerField, Q, QuerySet, Value

from boards import audit, names
from boards.access.authentication import Caller
from boards.models import ErasedId
from boards.profiles.players import hash_player_id
from leaderboard_site.http import shapes
from leaderboard_site.http.problems import Problem
from leaderboard_site.stores.postgres import management
from scoring.accepting.batch import MAX_EVENTS
from scoring.consuming import intake
from scoring.consuming.intake import MAX_MESSAGE_BYTES, Message
from scoring.models import AsideMessage

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_PLAYER_ID = re.compile(rb'"playerId"\s*:\s*(?:"([^"]+)"|([0-9]+))')


class _Dated(shapes.Shape):
    at: names.Time


def keep(sender: Caller, refused: Sequence[tuple[Message, Problem]]) -> None:
    """A message that is delivered again is kept once, and one from before an erasure not at all."""
    rows = [
        AsideMessage(
            game_id=sender.game_id,
            topic=message.topic,
            partition=message.partition,
            offset=message.offset,
            digest=hashlib.blake2b(message.content, key=sender.game_secret, digest_size=8).digest(),
            sent_at=message.sent_at,
            # One byte over, so that a retry finds it too large again.
            content=message.content[: MAX_MESSAGE_BYTES + 1],
            player=_player_in(message.content),
            code=problem.code,
            detail=_detail(problem),
        )
        for message, problem in refused
    ]
    AsideMessage.objects.bulk_create(rows, ignore_conflicts=True)
    # Checked after the insert, so that an erasure running now is either seen here or sees the rows.
    if erased := _from_before_erasure(sender.game_secret, rows):
        offsets = {row.offset for row in erased}
        candidates = find(sender.game_id).filter(
            topic__in={row.topic for row in erased}, offset__in=offsets
        )
        candidates.filter(digest__in=[row.digest for row in erased]).delete()


def find(game_id: int, ids: Sequence[int] = (), code: str | None = None) -> QuerySet[AsideMessage]:
    rows = AsideMessage.objects.filter(game_id=game_id).order_by("id")
    rows = rows.filter(id__in=ids) if ids else rows
    return rows if code is None else rows.filter(code=code)


async def retry(
    actor: audit.Actor, sender: Caller, rows: QuerySet[AsideMessage]
) -> tuple[int, int]:
    """Gives how many were accepted, and how many were refused again and stay."""
    accepted = refused = last_id = 0
    rows = rows.filter(game_id=sender.game_id)
    while page := await management.run(_page_after, rows, last_id):
        messages = [
            Message(row.topic, row.partition, row.offset, row.sent_at, bytes(row.content))
            for row in page
        ]
        refusals = await intake.take(messages, sender)
        await management.run(_settle, actor, page, refusals)
        accepted += refusals.count(None)
        refused += len(page) - refusals.count(None)
        last_id = page[-1].id
    return accepted, refused


@transaction.atomic
def discard(actor: audit.Actor, game_id: int, rows: QuerySet[AsideMessage]) -> int:
    count, _ = rows.filter(game_id=game_id).delete()
    if count:
        audit.record(actor, game_id, "message.discard", "messages", count=count)
    return count


def of_player(game_id: int, player_id: str) -> list[str]:
    contents = find(game_id).filter(player=player_id).values_list("content", flat=True)
    return [bytes(content).decode(errors="replace") for content in contents]


def erase_player(game_id: int, player_id: str) -> None:
    """Where a message's player could not be read, it goes if the ID is anywhere in it."""
    wanted = Value(player_id.encode(), BinaryField())
    position = Func(
        F("content"), wanted, function="pg_catalog.position", output_field=IntegerField()
    )
    rows = find(game_id).alias(position=position)
    rows.filter(Q(player=player_id) | Q(player=None, position__gt=0)).delete()


def _from_before_erasure(game_secret: bytes, rows: list[AsideMessage]) -> list[AsideMessage]:
    named = [
        (row, hash_player_id(game_secret, player_id))
        for row in rows
        if (player_id := row.player or _apparent_player_in(bytes(row.content)))
    ]
    erasures = ErasedId.objects.filter(id_hash__in={id_hash for _, id_hash in named})
    latest = {bytes(each.id_hash): each.erased_at for each in erasures.order_by("erased_at")}
    return [
        row for row, id_hash in named if id_hash in latest and _earliest_time(row) < latest[id_hash]
    ]


def _apparent_player_in(content: bytes) -> str | None:
    """For a message that is not valid JSON, such as one that was cut short."""
    found = _PLAYER_ID.search(content)
    return (found[1] or found[2]).decode(errors="replace") if found else None


def _earliest_time(row: AsideMessage) -> datetime:
    """When it was sent, or its `achievedAt` if that can be read and is earlier."""
    with suppress(Problem):
        sent = shapes.decode(bytes(row.content))
        if isinstance(sent, dict) and sent.get("achievedAt") is not None:
            achieved_at = shapes.convert({"at": sent["achievedAt"]}, _Dated).at
            return min(row.sent_at, names.time("achievedAt", achieved_at))
    return row.sent_at


def _page_after(rows: QuerySet[AsideMessage], last_id: int) -> list[AsideMessage]:
    return list(rows.filter(id__gt=last_id)[:MAX_EVENTS])


@transaction.atomic
def _settle(actor: audit.Actor, page: list[AsideMessage], refusals: list[Problem | None]) -> None:
    accepted, changed = [], []
    for row, problem in zip(page, refusals, strict=True):
        if problem is None:
            accepted.append(row.id)
        elif (row.code, row.detail) != (problem.code, _detail(problem)):
            row.code, row.detail = problem.code, _detail(problem)
            changed.append(row)
    AsideMessage.objects.bulk_update(changed, ["code", "detail"])
    if accepted:
        AsideMessage.objects.filter(id__in=accepted).delete()
        audit.record(actor, page[0].game_id, "message.retry", "messages", count=len(accepted))


def _player_in(content: bytes) -> str | None:
    with suppress(Problem):
        sent = shapes.decode(content)
        if isinstance(sent, dict) and type(sent.get("playerId")) in (str, int):
            return names.opaque_id("playerId", sent["playerId"])
    return None


def _detail(problem: Problem) -> str:
    """It may quote the message, and PostgreSQL's text holds no zero byte."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], problem.body().detail)
