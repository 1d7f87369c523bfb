from pathlib import Path
from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def reference(to: str, *, null: bool = False) -> Any:
    return models.ForeignKey(
        db_constraint=False,
        db_index=False,
        null=null,
        on_delete=django.db.models.deletion.DO_NOTHING,
        related_name="+",
        to=to,
    )


class Migration(migrations.Migration):
    dependencies = [("moderation", "0004_holds_by_case")]

    operations = [
        migrations.CreateModel(
            name="SkippedChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "season",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="boards.season",
                    ),
                ),
                ("player", reference("boards.player")),
                ("event", reference("scoring.event", null=True)),
                ("until", models.DateTimeField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["season", "event"], name="skipped_changes_by_season"),
                    models.Index(fields=["player"], name="skipped_changes_by_player"),
                ]
            },
        ),
        migrations.RunSQL([Path(__file__).with_suffix(".sql").read_text()], migrations.RunSQL.noop),
    ]
