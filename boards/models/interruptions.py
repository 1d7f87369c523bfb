"""The times during which scores could not get in. A season's late window does not run in them."""

import pgtrigger
from django.db import models
from django.db.models.functions import Coalesce, Now

from boards.models.conventions import CATALOG_CHANNEL
from boards.models.games import Game


class Cause(models.TextChoices):
    OUTAGE = "outage", "an outage"
    RESTORE = "restore", "a restore"
    KAFKA = "kafka", "the Kafka consumer's lag"


class Interruption(models.Model):
    """For a restore, this is the restore hold: it starts at the backup, and `resume` ends it."""

    cause = models.TextField(choices=Cause)
    game = models.ForeignKey(Game, models.CASCADE, null=True, related_name="+")  # Null for all.
    starts_at = models.DateTimeField()
    noticed_at = models.DateTimeField(db_default=Now())
    ends_at = models.DateTimeField(null=True)
    # For a restore that was recognised, this is the `DatabaseIdentity` that the backup held.
    replaced_identity = models.TextField(null=True)
    original_location = models.TextField(db_default="")  # The backup's `Intake.location`.
    # Who has asked a worker to carry that database over and resume. A failure empties it again.
    resume_asked_by = models.TextField(db_default="")
    resume_report = models.TextField(db_default="")  # What was carried, or why that failed.

    class Meta:
        constraints = [
            models.UniqueConstraint(
                "cause",
                Coalesce("game", 0, output_field=models.BigIntegerField()),
                condition=models.Q(ends_at=None),
                name="one_open_interruption",
            )
        ]
        triggers = [
            # A rulebook holds its game's interruptions, and is kept until its revision rises.
            pgtrigger.Trigger(
                name="raise_revisions",
                when=pgtrigger.After,
                operation=pgtrigger.Insert | pgtrigger.Update,
                func=f"""
                    UPDATE boards_mode SET revision = revision + 1
                    WHERE game_id = coalesce(NEW.game_id, game_id);
                    PERFORM pg_notify('{CATALOG_CHANNEL}', '') WHERE NEW.cause = 'restore';
                    RETURN NULL;
                """,
            )
        ]


class Intake(models.Model):
    """A way in for scores: the web processes together, or one partition of a Kafka topic."""

    name = models.TextField(primary_key=True)
    cause = models.TextField(choices=Cause)  # Recorded if this intake falls silent.
    game = models.ForeignKey(Game, models.CASCADE, null=True, related_name="+")
    working_at = models.DateTimeField()
    location = models.TextField(db_default="")  # Of the web processes: see `operations.location`.


class DatabaseIdentity(models.Model):
    """One row: what the SQL function `boards_database_identity` gave when the row was written.

    A dump carries this row into a database in which the function gives something else. So
    would a migration that rewrote the row, which must therefore set it again.
    """

    identity = models.TextField()
