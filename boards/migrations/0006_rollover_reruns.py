"""What it takes to run a group's rollover again."""

from pathlib import Path

import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("boards", "0005_grant_ids_and_withheld_grants"),
    ]

    operations = [
        migrations.CreateModel(
            name="GroupResult",
            fields=[
                (
                    "board",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="boards.board",
                    ),
                ),
                (
                    "players",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), size=None
                    ),
                ),
                (
                    "sort_keys",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BinaryField(), size=None
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="leagueseason",
            name="rules",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="leagueseason",
            name="deadline",
            field=models.DateTimeField(null=True),
        ),
        migrations.CreateModel(
            name="RolloverRerun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "player",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.player",
                    ),
                ),
                (
                    "season",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="boards.season",
                    ),
                ),
            ],
        ),
        migrations.RunSQL([Path(__file__).with_suffix(".sql").read_text()]),
    ]
