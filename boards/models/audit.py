from django.db import models
from django.db.models.functions import Now

from boards.models.conventions import append_only
from boards.models.games import Game


class AuditEntry(models.Model):
    game = models.ForeignKey(Game, models.PROTECT, related_name="+", db_index=False)
    at = models.DateTimeField(db_default=Now())
    actor = models.TextField()
    action = models.TextField()
    target = models.TextField()
    reason = models.TextField(blank=True)
    details = models.JSONField(default=dict)

    class Meta:
        verbose_name_plural = "audit trail"
        ordering = ["-id"]
        indexes = [models.Index(fields=["game", "id"], name="audit_by_game")]
        triggers = append_only()

    def __str__(self) -> str:
        return f"{self.action} {self.target}"
