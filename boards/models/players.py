import pgtrigger
from django.db import models
from django.db.models.functions import Now

from boards.models.conventions import reference
from boards.models.games import Game


class Visibility(models.TextChoices):
    PUBLIC = "public"
    FRIENDS = "friends"
    PRIVATE = "private"


class Player(models.Model):
    """A player's identity. Events name this row, so it can be blanked without touching them."""

    game = reference(Game)
    external_id = models.TextField("player ID", db_collation="C")
    name = models.TextField(null=True)
    country = models.TextField(null=True)
    visibility = models.TextField(choices=Visibility, db_default=Visibility.PUBLIC.value)
    # The time of the newest word on name or country. An older event does not change them.
    described_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["game", "external_id"], name="player_id_in_game")
        ]
        triggers = [
            pgtrigger.Trigger(
                name="owe_refresh",
                when=pgtrigger.After,
                operation=pgtrigger.Update,
                condition=pgtrigger.AnyChange("name", "country", "visibility"),
                func=(
                    "INSERT INTO boards_playerchange (game_id, player_id) "
                    "VALUES (NEW.game_id, NEW.id); RETURN NULL;"
                ),
            )
        ]

    def __str__(self) -> str:
        return self.external_id


class PlayerChange(models.Model):
    """Owed work: this player's entries must be drawn again on every board that shows them."""

    game = reference(Game)
    player = reference(Player)
    due_at = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [models.Index(fields=["game", "id"], name="player_changes_by_game")]


class Friendship(models.Model):
    """One name on a player's list. The friend need not have played."""

    pk = models.CompositePrimaryKey("player_id", "friend")
    player = reference(Player)
    friend = models.TextField(db_collation="C")
