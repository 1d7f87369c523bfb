"""An install's private Redis or Valkey."""

import os

from redis import RedisError

from foundation.stores.redis import survey
from operations.local import ports, programs
from operations.local.data_dir import write_private
from operations.local.supervisor import Program, Supervisor

PASSWORD = "redis-password"

# Nothing is saved: all of it is rebuilt from PostgreSQL, and a snapshot would only be out of date.
CONFIG = """\
bind {host}
port {port}
requirepass {password}
maxmemory-policy noeviction
save ""
appendonly no
"""


def start(supervisor: Supervisor) -> str:
    """Starts the server and returns its URL."""
    data = supervisor.data
    config = data.run / "redis.conf"
    port, password = ports.stable(data, "redis"), data.secret(PASSWORD)
    write_private(config, CONFIG.format(host=ports.HOST, port=port, password=password))
    url = f"redis://default:{password}@{ports.HOST}:{port}/0"
    supervisor.start(
        Program(
            "redis",
            [str(programs.redis_server()), str(config)],
            {**os.environ, "LC_ALL": "C"},
            before_start=lambda: (data.run / "dump.rdb").unlink(missing_ok=True),
        )
    )
    supervisor.wait_until(lambda: _answers(url), "redis")
    return url


def _answers(redis_url: str) -> bool:
    try:
        return bool(survey.primaries("REDIS_URL", redis_url))
    except RedisError:
        return False
