"""The owning region writes these tables. They replicate in order with the data they describe."""

from django.db import models


class Epoch(models.Model):
    """One region's time as the owner. The highest number is the present one."""

    number = models.IntegerField(primary_key=True)
    owner = models.TextField()
    # The synchronous standby, if any: the region that has every acknowledged write.
    standby = models.TextField(blank=True)
    began_at = models.DateTimeField()


class LastSweep(models.Model):
    """One row. A standby that has it also has everything that the sweep saw."""

    id = models.SmallIntegerField(primary_key=True)
    swept_at = models.DateTimeField()
    freshness = models.BinaryField()
