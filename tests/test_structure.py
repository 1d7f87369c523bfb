"""Rules of the source's layout that import-linter cannot state."""

import graphlib
import re
import tomllib
from pathlib import Path

import grimp
from django.apps import apps

ROOT = Path(__file__).parents[1]
LINTER = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph(*LINTER["root_packages"], cache_dir=None)
    imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules}
    graphlib.TopologicalSorter(imports).prepare()  # Its CycleError lists the circle.


def test_no_package_names_a_table_of_a_package_above_it():
    """A table belongs with its model, and a view or function with the migration that makes it."""
    (rule,) = (each for each in LINTER["contracts"] if each["name"] == "Imports go one way")
    packages = [package for layer in rule["layers"] for package in layer.split(" | ")]
    owners = {model._meta.db_table: model.__module__.split(".")[0] for model in apps.get_models()}
    for package in packages:
        for path in (ROOT / package).glob("**/migrations/*.sql"):
            made = re.findall(r"CREATE (?:OR REPLACE )?(?:VIEW|FUNCTION) (\w+)", path.read_text())
            owners |= dict.fromkeys(made, package)
    reaching_up = {
        f"{path.relative_to(ROOT)} names {word}"
        for place, package in enumerate(packages)
        for path in (ROOT / package).rglob("*")
        if path.suffix in (".py", ".sql") and "migrations" not in path.parts
        for word in re.findall(r"\w+", path.read_text())
        if owners.get(word) in packages[:place]
    }
    assert sorted(reaching_up) == []
