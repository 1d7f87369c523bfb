"""`python -m tests.upgrade store` stores this version's database; `check VERSION` upgrades one."""

import argparse
import gc
import os
import tomllib

from tests.support.private_django import private_django
from tests.upgrade.release import ROOT, SECRET_KEY, Release

parser = argparse.ArgumentParser(prog="python -m tests.upgrade", description=__doc__)
actions = parser.add_subparsers(dest="action", required=True)
actions.add_parser("store", help="replaces the one stored under the version in pyproject.toml")
actions.add_parser("check").add_argument("version")
actions.add_parser("countries", help="upgrades a database of 0.1.0 that has odd countries")
actions.add_parser("teams", help="upgrades a database of 0.1.0 that has teams with prizes")
carrying = actions.add_parser("carry", help="carries over from a database of 0.1.0")
carrying.add_argument("source", choices=["release", "teams"])
options = parser.parse_args()

os.environ["LOG_FORMAT"] = "text"
gc.disable()  # It runs for seconds, much of them importing.
with private_django(SECRET_KEY):
    if options.action == "store":
        from tests.upgrade.storing import store

        store(Release(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]))
    elif options.action == "countries":
        from tests.upgrade import countries

        countries.check()
    elif options.action == "teams":
        from tests.upgrade import teams

        teams.check()
    elif options.action == "carry":
        from tests.upgrade.carrying import check

        check(options.source)
    else:
        from tests.upgrade.checking import check

        check(Release(options.version))
