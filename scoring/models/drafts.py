"""Final results while they are being written: see `scoring.seasons.drafts`."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from boards.models import Board, Season
from boards.models.conventions import reference


class ResultsDraft(models.Model):
    """A revision that has some of its entries and is not published yet."""

    season = models.OneToOneField(Season, models.CASCADE, primary_key=True, related_name="+")
    revision = models.IntegerField()
    # The season's `change_count` when the draft began. Null once it must be thrown away.
    change_count = models.BigIntegerField(null=True)

    class Meta:
        default_permissions = ()


class SortedBlock(models.Model):
    """A few of a large board's standings, in order, that have yet to be given their places."""

    board = reference(Board)
    first = models.BinaryField()  # The start of the first member, short enough to index.
    members = ArrayField(models.BinaryField())
    players = ArrayField(models.BigIntegerField())
    # Every player of the board whose row ID is below this has been sorted.
    sorted_until = models.BigIntegerField()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["board", "first"], name="blocks_in_order")]
