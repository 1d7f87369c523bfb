"""Plays the story on this version, and stores its database with the answers that it gives."""

import re
import subprocess
from datetime import UTC, datetime

import time_machine
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from operations.local import programs
from tests.support.receiver import receiving
from tests.support.service import create_game, serving
from tests.upgrade import story
from tests.upgrade.answers import ask
from tests.upgrade.owed import wait_until_nothing_is_owed
from tests.upgrade.release import migration_digests

# Has rows only while a prune is running.
MAY_BE_EMPTY = {
    "moderation_owedplace",
    "moderation_finalrecount",
    "boards_keptgrantid",
    "scoring_refold",
}


def store(release):
    call_command("migrate", verbosity=0)
    with time_machine.travel(story.START) as clock, serving() as service, receiving() as receiver:
        service.workers.beating.set()
        game, owing = create_game(service.url), create_game(service.url)
        facts = story.play(game, clock, receiver)
        story.prepare_to_owe(owing)
        with service.workers.paused():
            facts["webhookSecret"] = story.owe(owing, receiver)
            assert not (empty := _empty_tables() - MAY_BE_EMPTY), f"The story must use {empty}."
            dump = _dump()
        facts |= {
            "storedAt": datetime.now(UTC).isoformat(),
            "games": [{"game_id": each.id, "keys": each.keys} for each in (game, owing)],
            "migrations": migration_digests(),
        }
        wait_until_nothing_is_owed()
        paths = story.questions(game) + story.questions_on_owed_work(owing)
        release.write(dump, facts, {path: ask([game, owing], path) for path in paths})
    print(f"Stored {release.version}, with {len(paths)} answers.")


def _empty_tables():
    return {
        model._meta.db_table
        for app in ("boards", "scoring", "moderation")
        for model in apps.get_app_config(app).get_models()
        if not model.objects.exists()
    }


def _dump():
    """As plain statements, which any version of PostgreSQL can run with no client program."""
    program = programs.postgres_client("pg_dump", connection.pg_version // 10_000)
    options = ["--no-owner", "--no-privileges", "--rows-per-insert=1000", settings.DATABASE_URL]
    text = subprocess.check_output([program, *options], encoding="utf-8")
    return re.sub(r"(?m)^(\\(un)?restrict|SET transaction_timeout) .*\n", "", text)
