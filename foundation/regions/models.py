"""The owner writes these, and its standbys read them in the same stream as all that they cover."""

from django.db import models


class Epoch(models.Model):
    """One region's time as the owner. The highest number is the present one."""

    number = models.IntegerField(primary_key=True)
    owner = models.TextField()
    # The region that has all that is acknowledged, if there is one.
    standby = models.TextField(blank=True)
    began_at = models.DateTimeField()


class LastSweep(models.Model):
    """One row. A standby that has it also has everything that the sweep saw."""

    id = models.SmallIntegerField(primary_key=True)
    swept_at = models.DateTimeField()
    freshness = models.BinaryField()
