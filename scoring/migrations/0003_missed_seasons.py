import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("boards", "0004_interruptions"),
        ("scoring", "0002_partitions_and_views"),
    ]

    operations = [
        migrations.CreateModel(
            name="MissedSeason",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("season", models.TextField()),
                (
                    "event",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scoring.event",
                    ),
                ),
                (
                    "mode",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.mode",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["event"], name="missed_seasons_by_event"),
                    models.Index(fields=["mode", "season"], name="missed_seasons_by_season"),
                ],
            },
        ),
    ]
