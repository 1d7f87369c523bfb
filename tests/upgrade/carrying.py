"""The old database is one of release 0.1.0, and the backup is from before all that it holds."""

import gzip
import json
from contextlib import closing

import psycopg
from django.conf import settings

from tests.operations.production.deployment import new_database
from tests.support.client import GameClient
from tests.support.commands import printed_by
from tests.support.service import serving
from tests.upgrade import teams
from tests.upgrade.answers import ask, differences
from tests.upgrade.owed import wait_until_nothing_is_owed
from tests.upgrade.release import Release


def check(source):
    """The source is `teams`, whose prizes go to teams, or else the release's own database."""
    release = Release("0.1.0")
    dump, games, answers = release.dump(), release.facts()["games"], release.answers()
    if source == "teams":
        stored = json.loads(gzip.decompress(teams.STORED.read_bytes()))
        dump, games, answers = stored["dump"].encode(), [stored["game"]], stored["answers"]
    old_url = new_database(settings.DATABASE_URL, "old")
    with psycopg.connect(old_url) as database:
        database.execute(dump)
    printed_by("migrate")
    printed_by("hold", "--since", "2020-01-01")
    printed_by("resume", "--from", old_url)
    with serving() as service, closing(GameClient(service.url, **games[0])) as game:
        service.workers.beating.set()
        wait_until_nothing_is_owed()
        printed_by("verify")
        paths = [each for each in answers if "/seasons/" in each and each.endswith("/rewards")]
        assert paths
        for path in paths:
            paid = {name: answers[path][name] for name in ("revision", "rewards")}
            assert not (found := list(differences(paid, ask([game], path), path))), found
