"""A real `flowrank up`, watched from outside as its user would."""

import os
import re
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from operations.local import ports
from tests.operations.local.migrated_directory import create_migrated
from tests.support.environment import user_environment
from tests.support.waiting import eventually

FLOWRANK = Path(sys.executable).with_name("flowrank")


def alive(processes: list[psutil.Process]) -> list[psutil.Process]:
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


class Up:
    """With `--no-demo` alone, a new private database is a copy of one that is migrated already.

    Every other start, such as the README's, runs initdb and the migrations itself.
    """

    def __init__(self, data: Path, *options: str, port=None, cwd=None, **variables: str) -> None:
        if options == ("--no-demo",) and "DATABASE_URL" not in variables and not data.exists():
            create_migrated(data)
        self.data = data
        self.port = port or ports.any_free()
        self._output = data.parent / f"up-{uuid.uuid4().hex}.txt"
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [FLOWRANK, "up", "--data", data, "--port", str(self.port), *options],
                env=user_environment(**variables),
                cwd=cwd or data.parent,
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    @property
    def output(self) -> str:
        return self._output.read_text()

    @property
    def env(self) -> dict[str, str]:
        return dict(line.split("=", 1) for line in (self.data / "env").read_text().splitlines())

    @property
    def admin_password(self) -> str:
        return re.search(r"user admin, password (\w+)", self.output)[1]

    def ready(self) -> "Up":
        eventually(lambda: "Ctrl-C stops" in self.output or self.process.poll() is not None, 150)
        assert self.process.poll() is None, self.output
        return self

    def failure(self) -> str:
        assert self.process.wait(timeout=60) == 1, self.output
        return self.output

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(timeout=60)

    def pid(self, name: str) -> int | None:
        try:
            return int((self.data / "run" / f"{name}.pid").read_text())
        except FileNotFoundError:
            return None

    def descendants(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children(recursive=True)

    def request(self, method: str, path: str, key: str = "", **options) -> httpx.Response:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        url = f"http://127.0.0.1:{self.port}{path}"
        # It is plain HTTP, and loading the authorities' certificates takes longer than the call.
        return httpx.request(
            method, url, headers=headers, trust_env=False, verify=False, timeout=10, **options
        )

    def paste(self, containing: str) -> str:
        """Runs the banner's one line with these words, in a shell that knows nothing else."""
        [line] = [line for line in self.output.splitlines() if containing in line]
        bare = {"PATH": os.environ["PATH"].replace(str(FLOWRANK.parent), "/nonexistent")}
        done = subprocess.run(line, shell=True, cwd="/", env=bare, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def add_game(self) -> str:
        """Makes the banner's `my-game`, with a mode `solo`, and returns its manager key."""
        self.paste("games create")
        key = self.paste("keys create").strip()
        mode = {"policy": "highest", "schedules": [{"every": "all-time"}]}
        self.request("PUT", "/v1/games/my-game/modes/solo", key, json=mode).raise_for_status()
        return key

    def ranks_a_new_score(self, key: str, game: str = "my-game") -> str:
        """Retries as a game server would until a new player is ranked, and returns their ID."""
        player = uuid.uuid4().hex
        event = {"eventId": player, "modeId": "solo", "playerId": player, "score": 7}

        def is_accepted() -> bool:
            with suppress(httpx.TransportError):
                return self.request("POST", "/v1/scores", key, json=event).is_success
            return False

        eventually(is_accepted)
        eventually(lambda: self.score_of(player, key, game) == 7)
        return player

    def score_of(self, player: str, key: str, game: str = "my-game") -> int | None:
        with suppress(httpx.TransportError):
            answer = self.request("GET", f"/v1/boards/{game}:solo/players/{player}/rank", key)
            return (answer.json().get("entry") or {}).get("score")
        return None
