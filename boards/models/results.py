"""Final results. They name players by row, so a name is always the present one."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from boards.models.conventions import append_only, reference
from boards.models.modes import Season
from boards.models.players import Player
from boards.models.standings import Board


class Revision(models.Model):
    """One finalising of a season. The first is number 1, and a correction adds the next."""

    season = reference(Season)
    number = models.IntegerField()
    created_at = models.DateTimeField()
    actor = models.TextField()
    reason = models.TextField(blank=True)
    tiers = models.JSONField()  # The reward tiers as they were defined.

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["season", "number"], name="revision_once")]
        triggers = append_only(until_gone=("season_id", "boards_season"))


class FinalBoard(models.Model):
    pk = models.CompositePrimaryKey("board_id", "revision")
    board = reference(Board)
    revision = models.IntegerField()
    player_count = models.BigIntegerField()
    checksum = models.TextField()

    class Meta:
        triggers = append_only(until_gone=("board_id", "boards_board"))


class FinalEntry(models.Model):
    pk = models.CompositePrimaryKey("board_id", "revision", "place")
    board = reference(Board)
    revision = models.IntegerField()
    place = models.IntegerField()
    # Null under ordinal ranking, where the rank is the place.
    shared_rank = models.IntegerField(null=True)
    player = reference(Player)
    achieved_at = models.DateTimeField()
    columns = ArrayField(models.BigIntegerField())
    country = models.TextField(null=True)
    metadata = models.TextField(null=True)

    class Meta:
        indexes = [models.Index(fields=["player", "board"], name="final_entries_by_player")]
        triggers = append_only(
            until_gone=("board_id", "boards_board"), erasable=["country", "metadata"]
        )


class FinalAward(models.Model):
    """The places of one board that a revision gives one tier, and the ranks in them."""

    pk = models.CompositePrimaryKey("revision_id", "last_grant")
    revision = reference(Revision)
    # A revision's grants are numbered from 1, award after award. This is that of the last place.
    last_grant = models.BigIntegerField()
    board = reference(Board)
    tier = models.TextField()
    first_place = models.IntegerField()
    last_place = models.IntegerField()
    first_rank = models.IntegerField()
    last_rank = models.IntegerField()

    class Meta:
        indexes = [models.Index(fields=["board", "revision"], name="awards_by_board")]
        triggers = append_only(until_gone=("board_id", "boards_board"))


class RevisionChange(models.Model):
    """How a revision differs from the one before, for one player on one board.

    Those whom it only moved up or down are not listed, unless their reward changed.
    """

    revision = reference(Revision)
    board = reference(Board)
    player = reference(Player)
    rank = models.IntegerField(null=True)
    previous_rank = models.IntegerField(null=True)
    columns = ArrayField(models.BigIntegerField(), null=True)
    previous_columns = ArrayField(models.BigIntegerField(), null=True)
    tier = models.TextField(null=True)
    previous_tier = models.TextField(null=True)

    class Meta:
        indexes = [models.Index(fields=["revision", "id"], name="changes_by_revision")]
        triggers = append_only(until_gone=("board_id", "boards_board"))
