from pathlib import Path

import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scoring", "0002_partitions_and_views"),
        ("boards", "0003_lasting_erasures"),
    ]

    operations = [
        migrations.CreateModel(
            name="DatabaseIdentity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("identity", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Intake",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                (
                    "cause",
                    models.TextField(
                        choices=[
                            ("outage", "an outage"),
                            ("restore", "a restore"),
                            ("kafka", "the Kafka consumer's lag"),
                        ]
                    ),
                ),
                ("working_at", models.DateTimeField()),
                (
                    "game",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="boards.game",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Interruption",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "cause",
                    models.TextField(
                        choices=[
                            ("outage", "an outage"),
                            ("restore", "a restore"),
                            ("kafka", "the Kafka consumer's lag"),
                        ]
                    ),
                ),
                ("starts_at", models.DateTimeField()),
                (
                    "noticed_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("ends_at", models.DateTimeField(null=True)),
                (
                    "game",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="boards.game",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("cause"),
                        django.db.models.functions.comparison.Coalesce(
                            "game", 0, output_field=models.BigIntegerField()
                        ),
                        condition=models.Q(("ends_at", None)),
                        name="one_open_interruption",
                    )
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="interruption",
            trigger=pgtrigger.compiler.Trigger(
                name="raise_revisions",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n                    UPDATE boards_mode SET revision = revision + 1\n                    WHERE game_id = coalesce(NEW.game_id, game_id);\n                    PERFORM pg_notify('flowrank_catalog', '') WHERE NEW.cause = 'restore';\n                    RETURN NULL;\n                ",
                    hash="640c8406613029326e61cfc48d294747669473af",
                    operation="INSERT OR UPDATE",
                    pgid="pgtrigger_raise_revisions_87872",
                    table="boards_interruption",
                    when="AFTER",
                ),
            ),
        ),
        migrations.RunSQL([Path(__file__).with_suffix(".sql").read_text()]),
    ]
