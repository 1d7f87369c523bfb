"""Where the project's own code is."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = tuple(_PROJECT["tool"]["importlinter"]["root_packages"])
