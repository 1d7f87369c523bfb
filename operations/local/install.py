"""The life of a local install, from an empty directory to the signal that stops it."""

import os
import secrets
import signal
from collections.abc import Callable
from pathlib import Path

import psutil

from operations.local import application, banner, ports, postgres, prepare, redis_server, stores
from operations.local.data_dir import DataDir
from operations.local.errors import StartError, StopRequested
from operations.local.supervisor import Supervisor, supervising
from operations.production import launch


def run(
    path: Path,
    port: int,
    *,
    with_demo: bool,
    backup: Path | None,
    hold: bool,
    say: Callable[[str], None],
) -> None:
    _restore_environment()
    launch.allow_many_connections()
    try:
        data = DataDir.create(path)
        with supervising(data, say) as supervisor, ports.claimed(port):
            _stop_on_signals(supervisor)
            say(f"Starting FlowRank in {data.root}")
            try:
                _serve(supervisor, port, with_demo, backup, hold, say)
            except StopRequested:
                say("Stopping.")
    except OSError as error:
        raise StartError(
            f"Cannot keep an install in {path}: {error}. Choose another directory with --data."
        ) from None


def _serve(
    supervisor: Supervisor,
    port: int,
    with_demo: bool,
    backup: Path | None,
    hold: bool,
    say: Callable[[str], None],
) -> None:
    data = supervisor.data
    own_database_url = _supplied(data, "DATABASE_URL", postgres.PASSWORD)
    own_redis_url = _supplied(data, "REDIS_URL", redis_server.PASSWORD)
    if index_url := os.environ.get("INDEX_REDIS_URL", data.read_env().get("INDEX_REDIS_URL", "")):
        stores.check_redis("INDEX_REDIS_URL", index_url)
    direct_url = os.environ.get(
        "DIRECT_DATABASE_URL", data.read_env().get("DIRECT_DATABASE_URL", "")
    )
    with stores.running(supervisor, own_database_url, own_redis_url) as urls:
        data.write_env(
            {
                "DATABASE_URL": urls.database_url,
                "DIRECT_DATABASE_URL": direct_url if own_database_url else "",
                "REDIS_URL": urls.redis_url,
                "INDEX_REDIS_URL": index_url,
                "SECRET_KEY": os.environ.get("SECRET_KEY")
                or data.read_env().get("SECRET_KEY")
                or secrets.token_hex(32),
                "METRICS_TOKEN": os.environ.get("METRICS_TOKEN")
                or data.read_env().get("METRICS_TOKEN", secrets.token_hex(24)),
            }
        )
        if warnings := application.prepare_database(supervisor, backup, hold):
            say(warnings)
        application.start(supervisor, port)
        # Made-up matches and keys have no place in the user's own database, or a restored one.
        with_demo = with_demo and not (own_database_url or data.recall(prepare.RESTORED))
        if with_demo:
            application.start_demo(supervisor, port)
        say(banner.text(data, port, own_database_url, own_redis_url, index_url, with_demo))
        supervisor.keep_running()


def _supplied(data: DataDir, name: str, password_name: str) -> str:
    """The user's own server, named now or at an earlier start. A private one has our password."""
    url = os.environ.get(name, data.read_env().get(name, ""))
    password = data.recall(password_name)
    return "" if password and password in url else url


def _restore_environment() -> None:
    """Loading the settings copied an `env` file, perhaps another install's, into os.environ."""
    as_launched = psutil.Process().environ()
    os.environ.clear()
    os.environ.update(as_launched)


def _stop_on_signals(supervisor: Supervisor) -> None:
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Whoever starts it under nohup wants it to outlive the terminal.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    for number in numbers:
        signal.signal(number, lambda *_: supervisor.request_stop())
