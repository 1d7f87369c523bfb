"""Who is in which group and tier. This does not follow from events, so recounts leave it alone."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from boards.models.conventions import partial_index, reference
from boards.models.modes import Mode, Season
from boards.models.players import Player
from boards.models.standings import Board


class LeagueStage(models.IntegerChoices):
    # Tiers are not known until the season has begun and those before it have rolled over.
    WAITING = 0
    # Newcomers get a seat when they score. Those who scored while it waited still need theirs.
    CATCHING_UP = 1
    RUNNING = 2
    ROLLED_OVER = 3


class LeagueSeason(models.Model):
    """A season of a league's schedule. The row is added at about the time of its first score."""

    season = models.OneToOneField(Season, models.CASCADE, primary_key=True, related_name="league")
    stage = models.SmallIntegerField(choices=LeagueStage)
    # The `boards.definition.leagues.League` by which it rolled over, as JSON. Null until then.
    rules = models.JSONField(null=True)
    # The rollover left out events received after this. Null before it, or if 0.1.0 ran it.
    deadline = models.DateTimeField(null=True)

    class Meta:
        indexes = [partial_index("leagues_not_rolled_over", "season", stage__lt=3)]


class Placement(models.Model):
    """A player's seat for one season. Only the mode's writer adds one, and none is ever changed."""

    pk = models.CompositePrimaryKey("player_id", "season_id")
    player = reference(Player)
    season = reference(Season)
    tier = models.TextField()
    number = models.IntegerField()  # The group's number within its tier.
    seat = models.IntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["season", "tier", "number", "seat"], name="seat_once")
        ]


class TierMove(models.Model):
    """A promotion or relegation. A player who has had none is in the lowest tier."""

    pk = models.CompositePrimaryKey("mode_id", "player_id", "at")
    mode = reference(Mode)
    player = reference(Player)
    at = models.DateTimeField()  # The end of the season that earned it.
    tier = models.TextField()


class GroupResult(models.Model):
    """The order in which a group finished for its rollover, by the events that came in time."""

    board = models.OneToOneField(
        Board, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+"
    )
    players = ArrayField(models.BigIntegerField())  # Row IDs, the best first.
    sort_keys = ArrayField(models.BinaryField())  # One for each player: see `ranking.ordering`.


class RolloverRerun(models.Model):
    """Owed work: this player's result may have changed since their group's rollover."""

    season = models.ForeignKey(Season, models.CASCADE, related_name="+")
    player = reference(Player)
