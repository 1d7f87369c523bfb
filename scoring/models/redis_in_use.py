from django.db import models


class RedisInUse(models.Model):
    """The Redis through which this database is served: see `scoring.indexing.sole_redis`."""

    region = models.TextField(primary_key=True)  # Empty without regions.
    # The server's run ID and the database's number. Addresses prove nothing: two machines may each
    # have a `localhost`, and one server may have several names.
    name = models.TextField()
    renewed_at = models.DateTimeField()
    refused_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
