"""PostgreSQL's record of how far each partition has been stored, and of the gaps in it."""

import logging
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from boards import audit
from scoring.models import KafkaGap, KafkaPosition

log = logging.getLogger(__name__)


class Partition(NamedTuple):
    topic: str
    number: int


class ReadPosition(NamedTuple):
    next_offset: int
    last_sent_at: datetime | None


class LostOffsets(NamedTuple):
    partition: Partition
    start: ReadPosition
    next_offset: int
    next_sent_at: datetime | None


def load(game_id: int, group: str) -> dict[Partition, ReadPosition]:
    return {
        Partition(row.topic, row.partition): ReadPosition(row.next_offset, row.last_sent_at)
        for row in KafkaPosition.objects.filter(game_id=game_id, group=group)
    }


@transaction.atomic
def save(
    game_id: int, group: str, reached: dict[Partition, ReadPosition], gaps: Sequence[LostOffsets]
) -> None:
    """Saves positions and gaps together, so that no position passes an unrecorded gap."""
    KafkaPosition.objects.bulk_create(
        [
            KafkaPosition(
                game_id=game_id, group=group, topic=topic, partition=number, **at._asdict()
            )
            for (topic, number), at in sorted(reached.items())
        ],
        update_conflicts=True,
        unique_fields=["game", "group", "topic", "partition"],
        update_fields=ReadPosition._fields,
    )
    for gap in gaps:
        row, is_new = KafkaGap.objects.get_or_create(
            game_id=game_id,
            topic=gap.partition.topic,
            partition=gap.partition.number,
            first_offset=gap.start.next_offset,
            last_offset=gap.next_offset - 1,
            defaults={"sent_after": gap.start.last_sent_at, "sent_before": gap.next_sent_at},
        )
        if is_new:
            log.error(
                "Kafka deleted offsets %d to %d of partition %d of %s before they were read",
                *(row.first_offset, row.last_offset, row.partition, row.topic),
            )


def find_gaps(game_id: int) -> QuerySet[KafkaGap]:
    return KafkaGap.objects.filter(game_id=game_id).order_by("id")


@transaction.atomic
def dismiss_gaps(actor: audit.Actor, game_id: int, ids: Sequence[int]) -> int:
    """Ends the gaps' alert, and returns how many had not been dismissed before."""
    count = find_gaps(game_id).filter(id__in=ids, dismissed_at=None).update(dismissed_at=Now())
    if count:
        audit.record(actor, game_id, "gap.dismiss", "messages", gapIds=list(ids))
    return count
