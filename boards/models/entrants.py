from django.db import models

from boards.models.conventions import partial_index, reference
from boards.models.modes import Season
from boards.models.players import Player


class Entrant(models.Model):
    """A player in a tournament. Attempts are spent only under its mode's attempts lock."""

    season = models.ForeignKey(
        Season, models.CASCADE, db_constraint=False, db_index=False, related_name="+"
    )
    player = reference(Player)
    is_entered = models.BooleanField(db_default=False)
    attempts_used = models.IntegerField(db_default=0)
    # This is set once the player is erased, so that the next player with that ID inherits the
    # attempts.
    id_hash = models.BinaryField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["season", "id"], name="entrants_by_season"),
            partial_index("entrants_by_hash", "id_hash", id_hash__isnull=False),
        ]
        constraints = [models.UniqueConstraint(fields=["player", "season"], name="entrant_once")]
