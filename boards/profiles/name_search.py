"""Finding players and teams by the start of their name."""

from django.db.models import QuerySet, Value
from django.db.models.functions import Collate, Lower

from boards.models import Player

_LAST_CHARACTER = "\U0010ffff"


def named(game_id: int, prefix: str) -> QuerySet[Player]:
    """A range of the index on names. PostgreSQL folds both sides, since Python folds otherwise."""
    return (
        Player.objects.filter(game_id=game_id, name__isnull=False)
        .alias(folded=Collate(Lower("name"), "C"))
        .filter(folded__gte=Lower(Value(prefix)), folded__lt=Lower(Value(prefix + _LAST_CHARACTER)))
        .order_by("folded")
    )
