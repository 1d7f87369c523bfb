"""FlowRank's own processes: the web server, Celery's workers and beat, and the demo."""

import os

from leaderboard_site.local import python
from leaderboard_site.local.api_client import ApiClient, ApiError
from leaderboard_site.local.data_dir import DataDir
from leaderboard_site.local.errors import StartError
from leaderboard_site.local.ports import HOST
from leaderboard_site.local.supervisor import Program, Supervisor

MAX_WEB_WORKERS = 4


def start(supervisor: Supervisor, port: int) -> None:
    """Migrates, starts the processes, and returns once a score sent now would be applied."""
    data = supervisor.data
    supervisor.run(_program(data, "migrate", "leaderboard_site.local.prepare"))
    programs = [
        _web(data, port),
        _worker(data, "worker", queue="scores", concurrency=3),
        _worker(data, "background", queue="background", concurrency=4),
        _beat(data),
    ]
    for program in programs:
        supervisor.start(program)
    supervisor.wait_until(lambda: _is_ready(port), *(program.name for program in programs))


def start_demo(supervisor: Supervisor, port: int) -> None:
    data = supervisor.data
    supervisor.run(_program(data, "demo-setup", "leaderboard_site.local.demo_setup", str(port)))
    supervisor.start(_program(data, "demo", "leaderboard_site.local.demo_stream", str(port)))


def _web(data: DataDir, port: int) -> Program:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _program(
        data,
        "web",
        "granian",
        "--interface=asgi",
        "--loop=uvloop",
        f"--host={HOST}",
        f"--port={port}",
        f"--workers={min(cores or 1, MAX_WEB_WORKERS)}",
        "--respawn-failed-workers",
        # A stream that never ends would otherwise hold up a stop.
        "--workers-kill-timeout=3",
        "--backlog=8192",
        "--backpressure=16384",
        "leaderboard_site.asgi:application",
    )


def _worker(data: DataDir, name: str, queue: str, concurrency: int) -> Program:
    return _celery(
        data,
        name,
        "worker",
        f"--hostname={name}@%h",
        f"--queues={queue}",
        "--pool=prefork",
        f"--concurrency={concurrency}",
        "--without-gossip",
        "--without-mingle",
        "--without-heartbeat",
    )


def _beat(data: DataDir) -> Program:
    return _celery(
        data,
        "beat",
        "beat",
        f"--schedule={data.state / 'beat-schedule'}",
    )


def _celery(data: DataDir, name: str, *arguments: str) -> Program:
    return _program(data, name, "celery", "--app=leaderboard_site.celery", *arguments)


def _program(data: DataDir, name: str, module: str, *arguments: str) -> Program:
    return Program(name, python.command(module, *arguments), python.environment(data))


def _is_ready(port: int) -> bool:
    try:
        ApiClient(port, timeout_seconds=2).request("GET", "/readyz")
    except ApiError as error:
        if not error.is_temporary:
            raise StartError(f"The web server started, but {error}") from None
        return False
    return True
