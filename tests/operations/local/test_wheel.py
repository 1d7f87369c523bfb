import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support.source import ROOT

NOT_SHIPPED = ("tests", "benchmarks")


def files_under(directory, shipped_as):
    return {
        f"{shipped_as}/{path.relative_to(directory)}"
        for path in directory.rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }


@pytest.mark.long
def test_wheel_carries_every_file_of_every_package_and_the_templates(tmp_path):
    packages = [
        path.parent for path in ROOT.glob("*/__init__.py") if path.parent.name not in NOT_SHIPPED
    ]
    source = tmp_path / "source"
    for directory in (*packages, ROOT / "templates"):
        shutil.copytree(directory, source / directory.name)
    for file in filter(Path.is_file, ROOT.iterdir()):
        shutil.copy(file, source)

    # With neither --wheel nor --sdist, the wheel is built from the sdist, so both are checked.
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=source, check=True)

    expected = files_under(source / "templates", "leaderboard_site/templates")
    for package in packages:
        expected |= files_under(source / package.name, package.name)
    assert {".html", ".lua", ".sql"} <= {Path(name).suffix for name in expected}
    [wheel] = (source / "dist").glob("*.whl")
    with ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
