"""The files of a local install."""

import os
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile


@dataclass(frozen=True)
class DataDir:
    root: Path

    @classmethod
    def create(cls, path: Path) -> "DataDir":
        """Makes what is missing. A directory that exists keeps its permissions."""
        data = cls(path.expanduser().resolve())
        for directory in (data.root, data.run, data.logs, data.state):
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        return data

    @property
    def run(self) -> Path:
        return self.root / "run"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def state(self) -> Path:
        return self.root / "state"

    @property
    def cluster(self) -> Path:
        return self.root / "postgres"

    def recall(self, name: str) -> str:
        """What an earlier run remembered under this name, or an empty string."""
        return read_if_present(self.state / name).strip()

    def remember(self, name: str, value: str) -> str:
        write_private(self.state / name, value + "\n")
        return value

    def secret(self, name: str) -> str:
        """Returns a stored secret, made on first use. It is hex, so it never needs quoting."""
        return self.recall(name) or self.remember(name, secrets.token_hex(24))

    def read_env(self) -> dict[str, str]:
        return dict(re.findall(r"^(\w+)=(.*)$", read_if_present(self.root / "env"), re.MULTILINE))

    def write_env(self, values: Mapping[str, str]) -> None:
        """Sets these keys and keeps the lines that the user added."""
        path = self.root / "env"
        added = [
            line
            for line in read_if_present(path).splitlines()
            if line.partition("=")[0] not in values
        ]
        lines = [f"{key}={value}" for key, value in values.items()] + added
        write_private(path, "\n".join(lines) + "\n")


def read_if_present(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return ""


def write_private(path: Path, text: str) -> None:
    """Replaces the file at once, with mode 0600: no reader sees half of it."""
    with NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
