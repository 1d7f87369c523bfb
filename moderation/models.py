"""These tables name players and events by row, so erasure has only free text to remove."""

from django.db import models
from django.db.models.functions import Now

from boards.models import ApiKey, Game, Mode, Player, Season, WithheldGrant
from boards.models.conventions import append_only, reference
from scoring.models import Event


class CaseState(models.TextChoices):
    OPEN = "open"
    CLOSED = "closed"


class Case(models.Model):
    """All that is to be decided about one player in one mode. A ban's own case has no mode."""

    game = reference(Game)
    mode = models.ForeignKey(Mode, models.CASCADE, null=True, related_name="+")
    player = reference(Player)
    state = models.TextField(choices=CaseState, db_default=CaseState.OPEN.value)
    # Rises with each new reason or decision, so that one taken on an old view can be refused.
    version = models.IntegerField(db_default=1)
    # Whether it touches a prize or the top of a board. Null until that has been worked out.
    is_urgent = models.BooleanField(null=True)
    opened_at = models.DateTimeField(db_default=Now())
    closed_at = models.DateTimeField(null=True)
    claimed_by = models.TextField(null=True)
    claimed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["mode", "player"], condition=models.Q(state="open"), name="one_open_case"
            )
        ]
        indexes = [
            models.Index(
                "game",
                "state",
                models.F("is_urgent").desc(nulls_last=True),
                "id",
                name="case_queue",
            ),
            models.Index(fields=["player"], name="cases_by_player"),
            models.Index(
                fields=["id"],
                condition=models.Q(state="open", is_urgent=None),
                name="cases_to_triage",
            ),
        ]

    def __str__(self) -> str:
        return f"case {self.id}"


class Hold(models.Model):
    """Why an event was held. It is pending for as long as the event is `under_review`."""

    event = models.OneToOneField(
        Event, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+"
    )
    case = models.ForeignKey(Case, models.CASCADE, related_name="holds", db_index=False)
    reason = models.TextField()
    value = models.TextField(null=True)
    limit = models.TextField(null=True)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [models.Index(fields=["case", "event"], name="holds_by_case")]


class Report(models.Model):
    case = models.ForeignKey(Case, models.CASCADE, related_name="reports")
    key = reference(ApiKey)
    reporter = reference(Player, null=True)  # Null if a server reported.
    event = reference(Event, null=True)
    reason = models.TextField(null=True)  # Null once either player is erased.
    created_at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(fields=["reporter", "created_at"], name="reports_by_reporter"),
            models.Index(
                fields=["key", "created_at"],
                condition=models.Q(reporter=None),
                name="reports_by_server",
            ),
        ]


class TopReview(models.Model):
    """A would-be winner of a season, who is put before a moderator."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="top_reviews")
    season = models.ForeignKey(Season, models.CASCADE, related_name="+", db_index=False)
    player = reference(Player)
    rank = models.IntegerField()
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["season", "player"], name="reviewed_once")]


class Withholding(models.Model):
    """A case for which a grant waits. A team's grant waits for the cases of its members."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="withholdings")
    grant = models.ForeignKey(WithheldGrant, models.CASCADE, related_name="withholdings")
    since = models.DateTimeField()


class LastDecisionTakenIn(models.Model):
    """A sealed season reflects the decisions up to this one, and later ones with `correctFinal`."""

    season = models.OneToOneField(Season, models.CASCADE, primary_key=True, related_name="+")
    decision_id = models.BigIntegerField()


class SkippedChange(models.Model):
    """A difference that decisions have made since a season was sealed, which it does not reflect.

    Either an event has begun or ceased to count or, with no event, the player's ban has changed.
    """

    season = models.ForeignKey(Season, models.CASCADE, related_name="+", db_index=False)
    player = reference(Player)
    event = reference(Event, null=True)
    until = models.DateTimeField(null=True)  # The end of the ban, when the difference goes.

    class Meta:
        indexes = [
            models.Index(fields=["season", "event"], name="skipped_changes_by_season"),
            models.Index(fields=["player"], name="skipped_changes_by_player"),
        ]


class Note(models.Model):
    case = models.ForeignKey(Case, models.CASCADE, related_name="notes")
    author = models.TextField()
    text = models.TextField()
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        ordering = ["id"]


class Action(models.TextChoices):
    APPROVE = "approve"
    INVALIDATE = "invalidate"
    CORRECT = "correct"
    RETRY = "retry"
    DISMISS = "dismiss"
    BAN = "ban"
    UNBAN = "unban"
    UNDO = "undo"


class Bulk(models.Model):
    """Many decisions under one reason. It is owed work until `finished_at` is set."""

    game = models.ForeignKey(Game, models.PROTECT, related_name="+")
    action = models.TextField(choices=Action)
    actor = models.TextField()
    reason = models.TextField()
    selection = models.JSONField()  # A `moderation.decisions.bulk.Selection`.
    undoes = models.OneToOneField("self", models.PROTECT, null=True, related_name="undone_by")
    idempotency_hash = models.BinaryField(null=True, unique=True)
    total = models.BigIntegerField()
    done = models.BigIntegerField(default=0)
    decided = models.BigIntegerField(default=0)  # The rest needed no decision, or allowed none.
    place = models.JSONField(default=list)  # How far it has come.
    seen = models.JSONField(default=dict)  # Its values are `moderation.decisions.coverage.Seen`.
    # The row IDs of the cases in which something was left undecided, because it was not seen.
    changed_cases = models.JSONField(default=list)
    created_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = "bulk decision"
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"bulk decision {self.id}"


class Decision(models.Model):
    game = reference(Game)
    case = reference(Case)
    player = reference(Player)
    event = reference(Event, null=True)
    bulk = reference(Bulk, null=True)
    undoes = reference("self", null=True)
    created_at = models.DateTimeField()
    action = models.TextField(choices=Action)
    actor = models.TextField()
    reason = models.TextField(null=True)
    effect = models.JSONField()  # A `moderation.decisions.log.Effect`: what undoing it needs.

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["undoes"], condition=models.Q(undoes__isnull=False), name="undone_once"
            )
        ]
        indexes = [
            models.Index(fields=["game", "id"], name="decisions_by_game"),
            models.Index(fields=["player", "id"], name="decisions_by_player"),
            models.Index(fields=["case"], name="decisions_by_case"),
            models.Index(fields=["event"], name="decisions_by_event"),
            models.Index(fields=["bulk", "id"], name="decisions_by_bulk"),
        ]
        triggers = append_only(erasable=["reason"], redactable=["reason"])

    def __str__(self) -> str:
        return f"decision {self.id}"


class IdempotencyKey(models.Model):
    """Keyed hashes of the header and of what was asked under it."""

    key_hash = models.BinaryField(primary_key=True)
    request_hash = models.BinaryField()
    decision = reference(Decision, null=True)


class Erasure(models.Model):
    """Owed work: the player's row is blank, and the rest is still being removed."""

    player = models.OneToOneField(Player, models.DO_NOTHING, primary_key=True, db_constraint=False)
    # Set once nothing is left but in outbox records up to this version.
    scrubbed_version = models.BigIntegerField(null=True)
