"""FlowRank's own processes: the web server, Celery's workers and beat, and the demo."""

from pathlib import Path

from operations.local import prepare, python
from operations.local.api_client import ApiClient, ApiError
from operations.local.data_dir import DataDir
from operations.local.errors import StartError
from operations.local.ports import HOST
from operations.local.supervisor import Program, Supervisor
from operations.production import launch


def prepare_database(supervisor: Supervisor, backup: Path | None, hold: bool) -> str:
    """Checks the stores, loads the backup if there is one, and migrates. Returns any warnings."""
    arguments = ([str(backup)] if backup else []) + (["--hold"] if hold else [])
    step = python.command(prepare.__name__, *arguments)
    supervisor.run(_program(supervisor.data, "migrate", step))
    return supervisor.data.recall(prepare.WARNINGS)


def start(supervisor: Supervisor, port: int) -> None:
    """Starts the processes, and returns once a score sent now would be applied."""
    data = supervisor.data
    commands = {
        "web": launch.web(HOST, port),
        **{name: launch.worker(name) for name in launch.WORKERS},
        "beat": launch.beat(),
    }
    for name, command in commands.items():
        supervisor.start(_program(data, name, command))
    supervisor.wait_until(lambda: _is_ready(port), *commands)


def start_demo(supervisor: Supervisor, port: int) -> None:
    set_up = python.command("operations.local.demo_setup", str(port))
    stream = python.command("operations.local.demo_stream", str(port))
    supervisor.run(_program(supervisor.data, "demo-setup", set_up))
    supervisor.start(_program(supervisor.data, "demo", stream))


def _program(data: DataDir, name: str, command: list[str]) -> Program:
    return Program(name, command, python.environment(data))


def _is_ready(port: int) -> bool:
    try:
        ApiClient(port, timeout_seconds=2).request("GET", "/readyz")
    except ApiError as error:
        if not error.is_temporary:
            raise StartError(f"The web server started, but {error}") from None
        return False
    return True
