from django.db import models
from django.db.models.functions import Now


class Submission(models.Model):
    """One sending of a console form, kept so that a repeat does nothing. See `repeats.py`."""

    digest = models.CharField(primary_key=True, max_length=64)
    received_at = models.DateTimeField(db_default=Now(), db_index=True)
    # This is null until the form is answered, and false after a refusal, a failure or a preview.
    has_acted = models.BooleanField(null=True)
    encrypted_answer = models.BinaryField(default=b"")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.digest
