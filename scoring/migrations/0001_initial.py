import datetime

import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.datetime
import django.utils.timezone
import pgtrigger.compiler
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("boards", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("received_at", models.DateTimeField()),
                ("achieved_at", models.DateTimeField()),
                ("external_id", models.TextField(null=True, verbose_name="event ID")),
                (
                    "columns",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), size=None
                    ),
                ),
                (
                    "seasons",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), size=None
                    ),
                ),
                ("scope", models.TextField(null=True)),
                ("team_id", models.TextField(null=True, verbose_name="team ID")),
                ("producer_id", models.TextField(null=True, verbose_name="producer ID")),
                ("metadata", models.TextField(null=True)),
                (
                    "key",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.apikey",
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
            ],
            options={
                "indexes": [
                    models.Index(fields=["mode", "received_at"], name="events_by_mode"),
                    models.Index(fields=["player", "received_at"], name="events_by_player"),
                ],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="append_only",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;",
                            hash="633408dffa80ba797fc3cea9f3c18b33bf6eb97b",
                            level="STATEMENT",
                            operation="TRUNCATE",
                            pgid="pgtrigger_append_only_1101f",
                            table="scoring_event",
                            when="BEFORE",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="kept_while_owned",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="IF NOT (NOT EXISTS (SELECT FROM boards_mode WHERE id = OLD.mode_id)) THEN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END IF; RETURN OLD;",
                            hash="811f8a08d943942d38517b48a9ebb8a8634c8f88",
                            operation="DELETE",
                            pgid="pgtrigger_kept_while_owned_f0ab2",
                            table="scoring_event",
                            when="BEFORE",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="changed_only_by_erasure",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="IF NOT (to_jsonb(NEW) = to_jsonb(OLD) || jsonb_build_object('external_id', NULL, 'metadata', NULL) AND EXISTS (SELECT FROM boards_player WHERE id = OLD.player_id AND external_id IS NULL)) THEN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END IF; RETURN NEW;",
                            hash="86abcf5b98a3ff310d86a171b59d44997312e634",
                            operation="UPDATE",
                            pgid="pgtrigger_changed_only_by_erasure_34e7f",
                            table="scoring_event",
                            when="BEFORE",
                        ),
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="FinalizeRequest",
            fields=[
                (
                    "season",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="boards.season",
                    ),
                ),
                ("actor", models.TextField()),
                ("reason", models.TextField(blank=True)),
                ("use_current_rewards", models.BooleanField(default=False)),
                (
                    "due_at",
                    models.DateTimeField(
                        db_default=datetime.datetime(1970, 1, 1, 0, 0, tzinfo=datetime.UTC)
                    ),
                ),
                (
                    "requested_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ModePurge",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("mode_id", models.BigIntegerField()),
                (
                    "season_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), size=None
                    ),
                ),
                ("boards", models.JSONField()),
                (
                    "game",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="boards.game",
                    ),
                ),
                (
                    "board_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), db_default=[], size=None
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="OutboxRecord",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "board_id",
                        "version",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("version", models.BigIntegerField()),
                ("previous", models.BigIntegerField()),
                ("player_count", models.BigIntegerField()),
                ("due_at", models.DateTimeField()),
                ("projected", models.BooleanField(db_default=False)),
                ("changes", models.BinaryField()),
                (
                    "board",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.board",
                    ),
                ),
                ("accepted", models.JSONField(null=True)),
                ("event_count", models.IntegerField(db_default=0)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("projected", False)),
                        fields=["board"],
                        name="outbox_unprojected",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.CharField(max_length=64, verbose_name="webhook ID")),
                ("url", models.CharField(max_length=2000, verbose_name="URL")),
                (
                    "types",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None
                    ),
                ),
                ("secret", models.TextField(editable=False)),
                ("enabled", models.BooleanField(default=True)),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                (
                    "game",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="webhooks",
                        to="boards.game",
                    ),
                ),
            ],
            options={
                "ordering": ["game", "slug"],
                "constraints": [
                    models.UniqueConstraint(fields=("game", "slug"), name="webhook_id_in_game")
                ],
            },
        ),
        migrations.CreateModel(
            name="PreviousScores",
            fields=[
                (
                    "event",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        serialize=False,
                        to="scoring.event",
                    ),
                ),
                ("by_board", models.JSONField()),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), db_index=True
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="InboxItem",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "mode_id",
                        "id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("id", models.BigIntegerField()),
                (
                    "due_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("retry_at", models.DateTimeField(null=True)),
                ("recount", models.BooleanField(db_default=False)),
                ("is_awaited", models.BooleanField(db_default=False)),
                (
                    "event",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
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
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                ("id_hash", models.UUIDField(primary_key=True, serialize=False)),
                ("meaning_hash", models.BigIntegerField()),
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
        ),
        migrations.CreateModel(
            name="Outcome",
            fields=[
                (
                    "event",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        serialize=False,
                        to="scoring.event",
                    ),
                ),
                ("status", models.TextField()),
                ("reason", models.TextField(null=True)),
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
                    models.Index(
                        condition=models.Q(("status", "rejected"), _negated=True),
                        fields=["mode"],
                        name="undecided_by_mode",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("message_id", models.TextField(verbose_name="message ID")),
                ("type", models.TextField()),
                ("data", models.JSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("pending", "Pending"),
                            ("delivered", "Delivered"),
                            ("failed", "Failed"),
                        ],
                        default="pending",
                    ),
                ),
                ("attempts", models.IntegerField(default=0)),
                ("next_attempt_at", models.DateTimeField(null=True)),
                ("last_attempt_at", models.DateTimeField(null=True)),
                ("last_status", models.IntegerField(null=True, verbose_name="last HTTP status")),
                ("last_error", models.TextField(blank=True)),
                (
                    "webhook",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="scoring.webhook",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
                "ordering": ["-id"],
                "indexes": [
                    models.Index(fields=["webhook", "id"], name="deliveries_by_webhook"),
                    models.Index(
                        condition=models.Q(("state", "pending")),
                        fields=["webhook", "next_attempt_at"],
                        name="deliveries_owed",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Upkeep",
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
                    "job",
                    models.TextField(
                        choices=[
                            ("verify", "Verify"),
                            ("repair", "Verify and repair"),
                            ("rebuild", "Rebuild the index"),
                            ("recount", "Rebuild from events"),
                        ]
                    ),
                ),
                ("actor", models.TextField()),
                (
                    "asked_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("step", models.TextField(db_default="")),
                ("done", models.BigIntegerField(db_default=0)),
                ("total", models.BigIntegerField(db_default=0)),
                ("finished_at", models.DateTimeField(null=True)),
                ("is_sound", models.BooleanField(db_default=False)),
                ("report", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Drift",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("index", "The index differs from the standings"),
                            ("standing", "The standings differ from the events"),
                            ("results", "The final results differ from their checksum"),
                        ]
                    ),
                ),
                ("entry_count", models.BigIntegerField()),
                (
                    "found_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("repaired_at", models.DateTimeField(null=True)),
                (
                    "board",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.board",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["board"], name="drift_by_board")],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("repaired_at", None)),
                        fields=("board", "kind"),
                        name="open_drift_once",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Partition",
            fields=[
                ("first_id", models.BigIntegerField(primary_key=True, serialize=False)),
                (
                    "opened_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "last_received_at",
                    models.DateTimeField(
                        db_default=datetime.datetime(9000, 1, 1, 0, 0, tzinfo=datetime.UTC)
                    ),
                ),
                ("is_being_pruned", models.BooleanField(db_default=False)),
                ("pruned_at", models.DateTimeField(null=True)),
                ("last_player", models.BigIntegerField(null=True)),
            ],
            options={
                "ordering": ["first_id"],
            },
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "player_id",
                        "season",
                        "mode_id",
                        "scope",
                        "partition_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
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
                    "mode",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.mode",
                    ),
                ),
                (
                    "partition",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scoring.partition",
                    ),
                ),
                ("achieved_at", models.DateTimeField()),
                ("moved", models.BooleanField()),
                ("season", models.TextField()),
                ("scope", models.TextField()),
                ("event_id", models.TextField()),
                (
                    "columns",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), size=None
                    ),
                ),
                ("metadata", models.TextField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["mode", "season"], name="checkpoints_by_season"),
                    models.Index(fields=["partition", "player"], name="checkpoints_by_partition"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Refold",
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
            ],
        ),
        migrations.CreateModel(
            name="AsideMessage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("topic", models.TextField()),
                ("partition", models.IntegerField()),
                ("offset", models.BigIntegerField()),
                ("digest", models.BinaryField()),
                ("sent_at", models.DateTimeField()),
                ("content", models.BinaryField()),
                ("player", models.TextField(null=True)),
                ("code", models.TextField()),
                ("detail", models.TextField()),
                (
                    "set_aside_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "game",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="boards.game",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["game", "player"], name="aside_by_player"),
                    models.Index(fields=["set_aside_at"], name="aside_by_age"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("game", "topic", "partition", "offset", "digest"),
                        name="set_aside_once",
                    )
                ],
            },
        ),
    ]
