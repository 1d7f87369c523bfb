import tomllib
from pathlib import Path

from django.core.management import get_commands

from leaderboard_site.cli import Program

OUR_APPS = ("leaderboard_site", "boards", "scoring", "moderation")


def test_version_is_flowranks_own(capsys):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]

    Program(["flowrank", "--version"]).execute()

    assert capsys.readouterr().out == project["version"] + "\n"


def test_help_describes_each_of_our_commands_and_leaves_out_djangos_tools():
    lines = Program(["flowrank"]).main_help_text().splitlines()

    described = dict(line.split(maxsplit=1) for line in lines if line.startswith("  "))

    ours = {name for name, app in get_commands().items() if app.startswith(OUR_APPS)}
    assert described.keys() == ours | {"check", "createsuperuser", "changepassword"}
    assert described["games"] == "Create and list games"


def test_address_of_the_api_leads_to_its_docs(game):
    assert game.call("GET", "/v1").headers["location"] == "/v1/docs"
