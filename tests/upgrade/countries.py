"""Release 0.1.0 took any two letters for a country. This upgrades a database that has some.

`countries-0.1.0.json.gz` holds what `play` left on that release: its dump, keys and answers.
"""

import gzip
import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import psycopg
from django.conf import settings

from boards.models import FormerCountry, Player
from boards.reads.address import look_up
from tests.support.client import GameClient, problem_of
from tests.support.commands import flowrank
from tests.support.seasons import STEPS, state_of, transition
from tests.support.service import serving
from tests.support.waiting import eventually
from tests.upgrade.answers import differences
from tests.upgrade.owed import wait_until_nothing_is_owed

STORED = Path(__file__).with_name("countries-0.1.0.json.gz")
PLAYERS = {"ava": "UK", "ben": "GB", "cy": "XX", "dee": "UK", "eli": "XK"}
FINAL, ENDED = "modes/solo/seasons/final", "modes/solo/seasons/ended"
FINAL_ANSWERS = [
    f"{FINAL}/rewards",
    *(
        f"{FINAL}/results?scope={each}"
        for each in ("global", "country-UK", "country-GB", "country-XX")
    ),
]
SETTINGS = ("DATABASE_URL", "REDIS_URL", "SECRET_KEY")
MIGRATE_IN_SMALL_BATCHES = """
import django
from django.core.management import call_command
from foundation.stores import resumable_migrations
django.setup()
resumable_migrations.KEYS_IN_A_BATCH = 1
call_command("migrate")
"""


def play(game):
    """One final season, one in review and all-time. Dee moves after the two have ended."""
    tiers = [{"id": each, "toRank": 1, "scope": f"country-{each}"} for each in ("UK", "XX")]
    schedules = [{"every": "all-time"}, {"every": "manual", "rewards": tiers}]
    game.mode(schedules=schedules, countryBoards=True, archiveAfterSeconds=300_000_000)
    for season, last_step in {FINAL: "finalized", ENDED: "review"}.items():
        start = game.get(FINAL)["endsAt"] if season == ENDED else "2026-01-01T00:00:00Z"
        game.put(season, {"startsAt": start})
        for score, (player_id, country) in enumerate(PLAYERS.items()):
            game.submit(player_id, 10 - score, country=country)
        _move_on(game, season, last_step)
    game.player("dee", country="DE")
    wait_until_nothing_is_owed()


def check():
    stored = json.loads(gzip.decompress(STORED.read_bytes()))
    with psycopg.connect(settings.DATABASE_URL) as database:
        database.execute(stored["dump"].encode())
    _kill_a_migration_between_batches()
    for command in ("migrate", "resume"):
        assert flowrank(command)[0] == 0
    with serving() as service:
        game = GameClient(service.url, **stored["game"])
        service.workers.beating.set()
        wait_until_nothing_is_owed()
        _players_and_rules_are_migrated(game)
        _boards_are_migrated(game)
        for path, was in stored["answers"].items():
            assert not (found := list(differences(was, game.get(path), path))), found
        status, output = flowrank("verify")
        assert status == 0, output
        _move_on(game, ENDED, "finalized")
        (grant,) = game.get(f"{ENDED}/rewards")["rewards"]
        assert (grant["playerId"], grant["tierId"]) == ("ava", "UK")
        results = game.get(f"{ENDED}/results", scope="country-UK")
        assert (results["boardId"], results["playerCount"]) == (
            f"{game.id}:solo:ended:country-GB",
            3,
        )


def _kill_a_migration_between_batches():
    """Each player is a batch, and the process is killed while it waits for Dee's former country."""
    assert flowrank("migrate", "boards", "0003")[0] == 0
    environment = os.environ | {name: getattr(settings, name) for name in SETTINGS}
    environment["DJANGO_SETTINGS_MODULE"] = "leaderboard_site.settings"
    with psycopg.connect(settings.DATABASE_URL) as blocker:
        blocker.execute("SELECT FROM boards_formercountry FOR UPDATE")
        command = [sys.executable, "-c", MIGRATE_IN_SMALL_BATCHES]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as migrating:
            try:
                waiting = "SELECT FROM pg_locks WHERE NOT granted"
                eventually(lambda: blocker.execute(waiting).rowcount, seconds=60)
            finally:
                migrating.kill()
            assert b"Players' countries: 60%" in migrating.stdout.read()
    assert Player.objects.values_list("country", flat=True).get(external_id="ava") == "GB"
    assert FormerCountry.objects.filter(country="UK").exists()


def _move_on(game, season, last_step):
    state = state_of(game, season)
    for step in STEPS[STEPS.index(state) + 1 if state in STEPS else 0 : STEPS.index(last_step) + 1]:
        eventually(lambda step=step: transition(game, step, season).status_code == 200)


def _players_and_rules_are_migrated(game):
    exports = [game.get(f"players/{player_id}/export") for player_id in PLAYERS]
    assert [each["country"] for each in exports] == ["GB", "GB", None, "DE", "XK"]
    former = [[left["country"] for left in each["formerCountries"]] for each in exports]
    assert former == [[], [], [], ["GB"], []]
    tiers = game.get("modes/solo")["schedules"][1]["rewards"]
    assert [tier["scope"] for tier in tiers] == ["country-GB"]


def _boards_are_migrated(game):
    def shown(board):
        return [f"{each['playerId']} {each['country']}" for each in game.top(board)["entries"]]

    assert shown("solo:all-time") == ["ava GB", "ben GB", "cy None", "dee DE", "eli XK"]
    assert shown("solo:all-time:country-UK") == ["ava GB", "ben GB"]
    assert shown("solo:ended") == ["ava GB", "ben GB", "cy None", "dee GB", "eli XK"]
    assert shown("solo:ended:country-GB") == ["ava GB", "ben GB", "dee GB"]
    assert problem_of(game.read("solo:ended:country-XX", "top"))[0] == 404
    assert shown("solo:final:country-UK") == ["ava UK", "dee UK"]
    assert shown("solo:final:country-XX") == ["cy XX"]
    for_commands = look_up(f"{game.id}:solo:final:country-UK", datetime.now(UTC))
    assert for_commands.scope == "country-UK"
