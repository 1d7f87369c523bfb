"""What Django cannot declare, and the changes to the rows that release 0.1.0 stored."""

import hashlib
import json
import secrets
from copy import deepcopy
from itertools import product
from string import ascii_uppercase
from typing import Any

from django.db import migrations, models

from boards import countries
from boards.scopes import COUNTRY
from foundation.stores.postgres import Statements
from foundation.stores.resumable_migrations import InBatches, ResumableMigration

sql = Statements(__file__)


def country_changes() -> dict[str, object]:
    """Release 0.1.0 took any two letters for a country."""
    stored = map("".join, product(ascii_uppercase, repeat=2))
    changes = {old: new for old in stored if (new := countries.code_of(old)) != old}
    return {"changes": json.dumps(changes)}


def standardize_reward_scopes(apps: Any, schema_editor: Any) -> None:
    """A tier for a country that there is not could never pay again, so it goes."""
    modes = apps.get_model("boards", "Mode").objects
    for mode in modes.filter(rules__countryBoards=True).iterator():
        before = deepcopy(mode.rules)
        for schedule in mode.rules["schedules"]:
            for tier in schedule.get("rewards", []):
                if "scope" in tier:
                    tier["scope"] = COUNTRY.standard(tier["scope"])
            kept = [tier for tier in schedule.pop("rewards", []) if tier.get("scope", "global")]
            schedule |= {"rewards": kept} if kept else {}
        if mode.rules != before:
            modes.filter(id=mode.id).update(rules=mode.rules, revision=models.F("revision") + 1)


def add_game_seed(apps: Any, schema_editor: Any) -> None:
    """A backup of release 0.1.0 has no seed, so it must get the same one as its database got."""
    first_game = apps.get_model("boards", "Game").objects.order_by("id").first()
    source = bytes(first_game.secret) if first_game else secrets.token_bytes(32)
    seed = hashlib.blake2b(b"game seed", key=source, digest_size=32).digest()
    apps.get_model("boards", "GameSeed").objects.create(value=seed)


class Migration(ResumableMigration):
    dependencies = [
        ("boards", "0003_new_tables_and_columns"),
        ("scoring", "0002_partitions_and_views"),
    ]

    operations = [
        migrations.RunSQL([sql.text("functions_and_first_rows").decode()]),
        migrations.RunPython(add_game_seed),
        InBatches("Kinds of board", sql.text("fill_kind"), table="boards_board"),
        migrations.RunSQL([sql.text("participant_view").decode()]),
        InBatches("Teams", sql.text("move_teams"), table="boards_player"),
        InBatches(
            "Seasons that wait for their countries",
            sql.text("unseal_seasons"),
            table="boards_season",
            params=country_changes,
        ),
        InBatches(
            "Players' countries", sql.text("players"), table="boards_player", params=country_changes
        ),
        InBatches(
            "Countries in ended seasons",
            sql.text("standings"),
            table="boards_player",
            params=country_changes,
        ),
        migrations.RunSQL([sql.text("note_redrawing").decode()]),
        migrations.RunPython(standardize_reward_scopes),
    ]
