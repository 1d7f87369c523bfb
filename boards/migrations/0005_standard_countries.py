import json
from copy import deepcopy
from itertools import product
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from django.db import migrations, models

from boards import countries


def standardize_countries(apps: Any, schema_editor: Any) -> None:
    """Release 0.1.0 took any two letters for a country."""
    stored = map("".join, product(ascii_uppercase, repeat=2))
    changes = {old: new for old in stored if (new := countries.code_of(old)) != old}
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(
            "CREATE TEMPORARY TABLE country_change ON COMMIT DROP AS "
            "SELECT key AS was, value AS becomes FROM json_each_text(%s::json)",
            [json.dumps(changes)],
        )
        cursor.execute(Path(__file__).with_suffix(".sql").read_text())


def standardize_reward_scopes(apps: Any, schema_editor: Any) -> None:
    """A tier for a country that there is not could never pay again, so it goes."""
    modes = apps.get_model("boards", "Mode").objects
    for mode in modes.filter(rules__countryBoards=True).iterator():
        before = deepcopy(mode.rules)
        for schedule in mode.rules["schedules"]:
            for tier in schedule.get("rewards", []):
                if "scope" in tier:
                    tier["scope"] = countries.standard_scope(tier["scope"])
            kept = [tier for tier in schedule.pop("rewards", []) if tier.get("scope", "global")]
            schedule |= {"rewards": kept} if kept else {}
        if mode.rules != before:
            modes.filter(id=mode.id).update(rules=mode.rules, revision=models.F("revision") + 1)


class Migration(migrations.Migration):
    dependencies = [("boards", "0004_functions_and_first_rows")]

    operations = [
        migrations.RunPython(standardize_countries),
        migrations.RunPython(standardize_reward_scopes),
    ]
