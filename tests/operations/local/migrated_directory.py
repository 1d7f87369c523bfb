"""A data directory whose empty database is migrated already, which spares a start most of its work.

PostgreSQL's files are copied after a clean stop, so FlowRank sees a restart and not a restore.
"""

import atexit
import secrets
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from operations.local import postgres
from operations.local.data_dir import DataDir
from operations.local.stores import private_stores
from tests.support.environment import user_environment


def create_migrated(path: Path) -> None:
    original, data = _original(), DataDir.create(path)
    # Unlike shutil, cp keeps the owner, as whom root runs PostgreSQL.
    subprocess.run(["cp", "-pR", original.cluster, data.cluster], check=True)
    data.remember(postgres.PASSWORD, original.recall(postgres.PASSWORD))


@cache
def _original() -> DataDir:
    data = DataDir.create(Path(tempfile.mkdtemp(prefix="flowrank-migrated-")))
    atexit.register(shutil.rmtree, data.root)
    with private_stores(data.root) as stores:
        environment = user_environment(
            DATABASE_URL=stores.database_url,
            REDIS_URL=stores.redis_url,
            SECRET_KEY=secrets.token_urlsafe(50),
        )
        command = [Path(sys.executable).with_name("flowrank"), "migrate", "--verbosity=0"]
        subprocess.run(command, env=environment, cwd=data.root, check=True)
    return data
