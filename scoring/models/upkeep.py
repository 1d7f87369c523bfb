"""What checks of a board found, and the checks that staff asked for.

Neither table has a foreign key, as a board may be deleted during a check. `tidy` removes such rows.
"""

from django.db import models
from django.db.models.functions import Now

from boards.models import Board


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
