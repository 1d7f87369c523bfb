"""Running this project's modules in child processes, from a checkout or an installed package."""

import os
import sys
from pathlib import Path

from operations.local.data_dir import DataDir

PROJECT_ROOT = Path(__file__).resolve().parents[2]


def command(module: str, *arguments: str) -> list[str]:
    # -P: files in the working directory must not shadow modules.
    return [sys.executable, "-P", "-m", module, *arguments]


def environment(data: DataDir | None = None) -> dict[str, str]:
    variables = {
        **os.environ,
        **({"FLOWRANK_DATA": str(data.root)} if data else {}),
        "DJANGO_SETTINGS_MODULE": "leaderboard_site.settings",
        "PYTHONUNBUFFERED": "1",
        "CELERY_SKIP_CHECKS": "1",  # `up` and `serve` have run them.
    }
    if (PROJECT_ROOT / "manage.py").exists():
        paths = [str(PROJECT_ROOT), os.environ.get("PYTHONPATH", "")]
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return variables
