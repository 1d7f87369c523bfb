from django.contrib.postgres.fields import ArrayField
from django.db import models


class DatabaseRun(models.Model):
    """A run of PostgreSQL, which ends with a restart, a failover or a restore.

    Each of those can take a board back to a version older than one that readers have seen. So in a
    new run, versions begin at `start`: the time in microseconds at which the run was first seen.
    The SQL function `boards_run_start()` gives it, and adds the row.
    """

    name = models.TextField(primary_key=True)
    start = models.BigIntegerField()
    # The address of the indexes and the runs of their servers. If all of these change, the
    # indexes have moved. `start` then rises by one, so that those left behind are not trusted.
    index_names = ArrayField(models.TextField(), db_default=[])
