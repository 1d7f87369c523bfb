from pathlib import Path

import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models

from foundation.stores.resumable_migrations import ResumableMigration


class Migration(ResumableMigration):
    dependencies = [
        ("boards", "0003_new_tables_and_columns"),
        ("scoring", "0002_partitions_and_views"),
    ]

    operations = [
        migrations.CreateModel(
            name="FormerSecret",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("secret", models.TextField()),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="KafkaGap",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("topic", models.TextField()),
                ("partition", models.IntegerField()),
                ("first_offset", models.BigIntegerField()),
                ("last_offset", models.BigIntegerField()),
                ("sent_after", models.DateTimeField(null=True)),
                ("sent_before", models.DateTimeField(null=True)),
                (
                    "found_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("dismissed_at", models.DateTimeField(null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="KafkaPosition",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("group", models.TextField()),
                ("topic", models.TextField()),
                ("partition", models.IntegerField()),
                ("next_offset", models.BigIntegerField()),
                ("last_sent_at", models.DateTimeField(null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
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
            ],
        ),
        migrations.CreateModel(
            name="RedisInUse",
            fields=[
                ("region", models.TextField(primary_key=True, serialize=False)),
                ("name", models.TextField()),
                ("renewed_at", models.DateTimeField()),
                ("refused_at", models.DateTimeField(null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="checkpoint",
            name="state",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), null=True, size=None
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="part_of",
            field=models.BigIntegerField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="finalizerequest",
            name="confirmation",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="finalizerequest",
            name="corrected_players",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), db_default=[], default=list, size=None
            ),
        ),
        migrations.AddField(
            model_name="finalizerequest",
            name="takes_decisions",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="state",
            field=models.TextField(
                choices=[
                    ("pending", "Pending"),
                    ("delivered", "Delivered"),
                    ("failed", "Failed"),
                    ("dismissed", "Dismissed"),
                ],
                default="pending",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("state", "failed")),
                fields=["webhook"],
                name="deliveries_failed",
            ),
        ),
        migrations.AddField(
            model_name="formersecret",
            name="webhook",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="former_secrets",
                to="scoring.webhook",
            ),
        ),
        migrations.AddField(
            model_name="kafkagap",
            name="game",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="boards.game",
            ),
        ),
        migrations.AddField(
            model_name="kafkaposition",
            name="game",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="boards.game",
            ),
        ),
        migrations.AddField(
            model_name="missedseason",
            name="event",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="scoring.event",
            ),
        ),
        migrations.AddField(
            model_name="missedseason",
            name="mode",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="boards.mode",
            ),
        ),
        migrations.AddConstraint(
            model_name="kafkagap",
            constraint=models.UniqueConstraint(
                fields=("game", "topic", "partition", "first_offset", "last_offset"),
                name="kafka_gap_once",
            ),
        ),
        migrations.AddConstraint(
            model_name="kafkaposition",
            constraint=models.UniqueConstraint(
                fields=("game", "group", "topic", "partition"), name="one_kafka_position"
            ),
        ),
        migrations.AddIndex(
            model_name="missedseason",
            index=models.Index(fields=["event"], name="missed_seasons_by_event"),
        ),
        migrations.AddIndex(
            model_name="missedseason",
            index=models.Index(fields=["mode", "season"], name="missed_seasons_by_season"),
        ),
        migrations.RunSQL([Path(__file__).with_suffix(".sql").read_text()]),
    ]
