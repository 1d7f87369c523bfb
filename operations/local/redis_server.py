"""An install's private Redis or Valkey."""

import os

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from operations.local import ports, programs
from operations.local.data_dir import DataDir, write_private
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


def url(data: DataDir) -> str:
    return f"redis://default:{data.recall(PASSWORD)}@{ports.HOST}:{data.recall('redis-port')}/0"


def start(supervisor: Supervisor) -> str:
    """Starts the server and returns its URL."""
    data = supervisor.data
    config = data.run / "redis.conf"
    write_private(
        config,
        CONFIG.format(
            host=ports.HOST, port=ports.stable(data, "redis"), password=data.secret(PASSWORD)
        ),
    )
    supervisor.start(
        Program(
            "redis",
            [str(programs.redis_server()), str(config)],
            {**os.environ, "LC_ALL": "C"},
            before_start=lambda: (data.run / "dump.rdb").unlink(missing_ok=True),
        )
    )
    supervisor.wait_until(lambda: _answers(url(data)), "redis")
    return url(data)


def _answers(redis_url: str) -> bool:
    limits = {"socket_timeout": 3, "socket_connect_timeout": 3}
    try:
        with redis.Redis.from_url(redis_url, retry=Retry(NoBackoff(), 0), **limits) as client:
            return bool(client.ping())
    except (redis.ConnectionError, redis.TimeoutError):
        return False
