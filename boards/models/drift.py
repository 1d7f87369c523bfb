from django.db import models
from django.db.models.functions import Now

from boards.models.conventions import reference
from boards.models.standings import Board


class DriftKind(models.TextChoices):
    INDEX = "index", "The index differs from the standings"
    STANDING = "standing", "The standings differ from the events"
    RESULTS = "results", "The final results differ from their checksum"


class Drift(models.Model):
    """A board was found to differ from what it is made from. It names no player."""

    board = reference(Board)
    kind = models.TextField(choices=DriftKind)
    entry_count = models.BigIntegerField()
    found_at = models.DateTimeField(db_default=Now())
    repaired_at = models.DateTimeField(null=True)

    class Meta:
        app_label = "scoring"  # Scoring writes it, and the table is named after that app.
        indexes = [models.Index(fields=["board"], name="drift_by_board")]
        constraints = [
            models.UniqueConstraint(
                fields=["board", "kind"],
                condition=models.Q(repaired_at=None),
                name="open_drift_once",
            )
        ]
