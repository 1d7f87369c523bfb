from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from boards.models import Mode, Player
from boards.models.conventions import reference
from boards.names import END_OF_TIME

# More than 25 years of the largest load, so a partition that nobody closes never runs out.
IDS_PER_PARTITION = 10**12


class Partition(models.Model):
    """One table of the event log. This row outlives it."""

    first_id = models.BigIntegerField(primary_key=True)
    opened_at = models.DateTimeField(db_default=Now())
    # When its last event came: the end of time, until it can take no more.
    last_received_at = models.DateTimeField(db_default=END_OF_TIME)
    is_being_pruned = models.BooleanField(db_default=False)
    pruned_at = models.DateTimeField(null=True)
    # Once pruned, the highest row ID of its players. Anyone later cannot have played its events.
    last_player = models.BigIntegerField(null=True)

    class Meta:
        ordering = ["first_id"]

    def __str__(self) -> str:
        return f"partition {self.number}"

    @property
    def number(self) -> int:
        return self.first_id // IDS_PER_PARTITION

    @property
    def end_id(self) -> int:
        return self.first_id + IDS_PER_PARTITION

    @property
    def table(self) -> str:
        return f"scoring_event_{self.number}"

    @property
    def kept_table(self) -> str:
        """Takes its place, with the events that stay of it and of all before it."""
        return f"scoring_event_kept_{self.number}"


class Checkpoint(models.Model):
    """What a player's valid pruned events of one season and scope merge to.

    It covers every partition up to its own, and counts once that has been pruned.
    """

    pk = models.CompositePrimaryKey("player_id", "season", "mode_id", "scope", "partition_id")
    player = reference(Player)
    mode = reference(Mode)
    season = models.TextField()
    scope = models.TextField()  # Counted besides `global`, or empty.
    partition = reference(Partition)
    # The fields of `boards.policies.aggregate.Aggregate`.
    columns = ArrayField(models.BigIntegerField())
    achieved_at = models.DateTimeField()
    event_id = models.TextField()
    moved = models.BooleanField()  # `is_nonzero`
    metadata = models.TextField(null=True)
    state = ArrayField(models.BigIntegerField(), null=True)

    class Meta:
        indexes = [
            models.Index(fields=["mode", "season"], name="checkpoints_by_season"),
            models.Index(fields=["partition", "player"], name="checkpoints_by_partition"),
        ]


class Refold(models.Model):
    """Owed work: which of this player's events count may have changed during a prune."""

    player = reference(Player)
