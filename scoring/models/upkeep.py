"""What checks of a board found, and the checks that staff asked for.

Neither table has a foreign key, as a board may be deleted during a check. `tidy` removes such rows.
"""

from django.db import models
from django.db.models.functions import Now

from boards.models import Board
from boards.models.conventions import reference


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
        indexes = [models.Index(fields=["board"], name="drift_by_board")]
        constraints = [
            models.UniqueConstraint(
                fields=["board", "kind"],
                condition=models.Q(repaired_at=None),
                name="open_drift_once",
            )
        ]


class UpkeepJob(models.TextChoices):
    VERIFY = "verify", "Verify"
    REPAIR = "repair", "Verify and repair"
    REBUILD = "rebuild", "Rebuild the index"
    RECOUNT = "recount", "Rebuild from events"


class Upkeep(models.Model):
    """The latest job asked of a board in the console. It is owed until `finished_at`."""

    board = models.OneToOneField(
        Board, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+"
    )
    job = models.TextField(choices=UpkeepJob)
    actor = models.TextField()
    asked_at = models.DateTimeField(db_default=Now())
    step = models.TextField(db_default="")
    done = models.BigIntegerField(db_default=0)
    total = models.BigIntegerField(db_default=0)
    finished_at = models.DateTimeField(null=True)
    is_sound = models.BooleanField(db_default=False)
    # Sentences for the person who asked. They name no player.
    report = models.JSONField(default=list)
