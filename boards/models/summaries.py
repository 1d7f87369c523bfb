"""What reads use in place of a large board's index. `boards.summaries` keeps it."""

from django.db import models
from django.db.models.functions import Now

from boards.models.conventions import reference
from boards.models.standings import Board


class BoardSummary(models.Model):
    """The outbox keeps the board's records that come after `version`."""

    board = models.OneToOneField(
        Board, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+"
    )
    version = models.BigIntegerField()
    content = models.BinaryField(null=True)  # Null until the board has been counted.
    is_worn = models.BooleanField(db_default=False)
    rested_at = models.DateTimeField(db_default=Now())  # When it may next be counted, if worn.


class TieCount(models.Model):
    """How many players of a board with dense ranks have one tie, at its summary's version."""

    pk = models.CompositePrimaryKey("board_id", "tie")
    board = reference(Board)
    tie = models.BinaryField()
    player_count = models.BigIntegerField()


class SavedSweep(models.Model):
    """One row with a recent sweep, from which a read takes its `asOf` if Redis has none."""

    freshness = models.BinaryField()
