import os
import secrets
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import django
import redis

from operations.local.stores import private_stores
from tests.support.environment import forget_real_install


@contextmanager
def private_django(secret_key=None):
    """Sets Django up in this process, on an empty PostgreSQL and Redis that end with the block."""
    forget_real_install()
    with (
        tempfile.TemporaryDirectory(prefix="flowrank-tests-") as directory,
        private_stores(Path(directory) / "data") as stores,
    ):
        with redis.Redis.from_url(stores.redis_url) as server:
            server.config_set("save", "")  # Otherwise each erasure would wait for a snapshot.
        environment = {
            "DJANGO_SETTINGS_MODULE": "leaderboard_site.settings",
            "DATABASE_URL": stores.database_url,
            "REDIS_URL": stores.redis_url,
            "SECRET_KEY": secret_key or secrets.token_urlsafe(50),
        }
        with mock.patch.dict(os.environ, environment):
            django.setup()
        yield
