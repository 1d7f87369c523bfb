from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from boards.models import ApiKey, Board, Mode, Player
from boards.models.conventions import reference, append_only


class Event(models.Model):
    """One result, as it was accepted. It is `applied` unless it has an inbox item or an outcome."""

    mode = reference(Mode)
    player = reference(Player)
    key = reference(ApiKey, null=True)
    received_at = models.DateTimeField()
    achieved_at = models.DateTimeField()
    external_id = models.TextField("event ID")
    # The score in the mode's smallest unit, then each tiebreak.
    columns = ArrayField(models.BigIntegerField())
    # The IDs of the seasons in which it counts, fixed when it was accepted.
    seasons = ArrayField(models.TextField())
    scope = models.TextField(null=True)  # Counted besides `global`.
    team_id = models.TextField("team ID", null=True)
    producer_id = models.TextField("producer ID", null=True)
    metadata = models.TextField(null=True)  # JSON, as text so that numbers stay as they were sent.

    class Meta:
        indexes = [
            models.Index(fields=["mode", "received_at"], name="events_by_mode"),
            models.Index(fields=["player", "received_at"], name="events_by_player"),
        ]
        triggers = [append_only()]

    def __str__(self) -> str:
        return self.external_id


class Receipt(models.Model):
    """The duplicate check. It holds keyed hashes alone, so it can outlive an event's text or row."""

    id_hash = models.UUIDField(primary_key=True)
    meaning_hash = models.BigIntegerField()
    event = reference(Event)
    mode = reference(Mode)


class Outcome(models.Model):
    """Why an event does not count."""

    event = models.OneToOneField(Event, models.DO_NOTHING, primary_key=True, db_constraint=False)
    status = models.TextField()
    reason = models.TextField()


class InboxItem(models.Model):
    """Work owed by a mode's writer: an event to count, or a player to draw again."""

    pk = models.CompositePrimaryKey("mode_id", "id")
    mode = reference(Mode)
    id = models.BigIntegerField()  # From the events' sequence; an event's item has the event's.
    player = reference(Player)
    due_at = models.DateTimeField(db_default=Now())
    # Set when applying it failed. It is passed over until then.
    retry_at = models.DateTimeField(null=True)
    is_event = models.BooleanField()
    is_awaited = models.BooleanField(db_default=False)


class PreviousScores(models.Model):
    """What an awaited event found, kept for an hour so that a retry gets the same answer."""

    event = models.OneToOneField(Event, models.DO_NOTHING, primary_key=True, db_constraint=False)
    by_board = models.JSONField()  # "season:scope" -> score, for the boards the player was on.
    created_at = models.DateTimeField(db_default=Now(), db_index=True)


class OutboxRecord(models.Model):
    """The step from one version of a board to the next, owed to the index until `projected`."""

    pk = models.CompositePrimaryKey("board_id", "version")
    board = reference(Board)
    version = models.BigIntegerField()
    previous = models.BigIntegerField()
    player_count = models.BigIntegerField()
    due_at = models.DateTimeField()
    projected = models.BooleanField(db_default=False)
    # MessagePack: player ID -> member, which is empty if the player has left the board.
    changes = models.BinaryField()

    class Meta:
        indexes = [
            models.Index(
                fields=["board"], condition=models.Q(projected=False), name="outbox_unprojected"
            )
        ]
