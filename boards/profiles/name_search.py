"""Finding participants by the start of their name."""

from typing import TypeVar

from django.db.models import QuerySet, Value
from django.db.models.functions import Collate, Lower

from boards.models import Participant, Player

Named = TypeVar("Named", Player, Participant)
_LAST_CHARACTER = "\U0010ffff"


def named(of_game: QuerySet[Named], prefix: str) -> QuerySet[Named]:
    """Reads a range of the name index. PostgreSQL lowers both sides, as Python's rules differ."""
    return (
        of_game.filter(name__isnull=False)
        .alias(folded=Collate(Lower("name"), "C"))
        .filter(folded__gte=Lower(Value(prefix)), folded__lt=Lower(Value(prefix + _LAST_CHARACTER)))
        .order_by("folded")
    )
