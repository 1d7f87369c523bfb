import datetime

import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.functions.datetime
import django.db.models.functions.text
import django.utils.timezone
import pgtrigger.compiler
from django.conf import settings
from django.db import migrations, models

import boards.models.games
import boards.models.modes


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Game",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.CharField(max_length=64, unique=True, verbose_name="game ID")),
                ("title", models.CharField(blank=True, max_length=64)),
                ("secret", models.BinaryField(default=boards.models.games.new_secret)),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), editable=False
                    ),
                ),
            ],
            options={
                "ordering": ["slug"],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="announce_changes",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="PERFORM pg_notify('flowrank_catalog', ''); RETURN NULL;",
                            hash="8d074c1a201ed91772480dfdd7a8b7bc5456df20",
                            operation="UPDATE OR DELETE",
                            pgid="pgtrigger_announce_changes_bac1b",
                            table="boards_game",
                            when="AFTER",
                        ),
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Mode",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.CharField(max_length=64, verbose_name="mode ID")),
                (
                    "uid",
                    models.CharField(
                        default=boards.models.modes.new_uid,
                        editable=False,
                        max_length=12,
                        unique=True,
                    ),
                ),
                ("rules", models.JSONField()),
                ("revision", models.BigIntegerField(default=1, editable=False)),
                ("next_opening_at", models.DateTimeField(db_index=True, editable=False, null=True)),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                (
                    "game",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="modes",
                        to="boards.game",
                    ),
                ),
            ],
            options={
                "ordering": ["game", "slug"],
                "constraints": [
                    models.UniqueConstraint(fields=("game", "slug"), name="mode_id_in_game")
                ],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="announce_changes",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="PERFORM pg_notify('flowrank_catalog', coalesce(NEW.id, OLD.id)::text); RETURN NULL;",
                            hash="ff389b29277a0ca26e9ade5e1af91acecfb5576d",
                            operation='DELETE OR UPDATE OF "revision"',
                            pgid="pgtrigger_announce_changes_1e2c3",
                            table="boards_mode",
                            when="AFTER",
                        ),
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Player",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "external_id",
                    models.TextField(db_collation="C", null=True, verbose_name="player ID"),
                ),
                ("name", models.TextField(null=True)),
                ("country", models.TextField(null=True)),
                (
                    "visibility",
                    models.TextField(
                        choices=[
                            ("public", "Public"),
                            ("friends", "Friends"),
                            ("private", "Private"),
                        ],
                        db_default="public",
                    ),
                ),
                ("described_at", models.DateTimeField(null=True)),
                (
                    "game",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.game",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        models.F("game"),
                        django.db.models.functions.comparison.Collate(
                            django.db.models.functions.text.Lower("name"), "C"
                        ),
                        condition=models.Q(("name__isnull", False)),
                        name="players_by_name",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("game", "external_id"), name="player_id_in_game"
                    )
                ],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="owe_refresh",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            condition='WHEN (OLD."country" IS DISTINCT FROM (NEW."country") OR OLD."name" IS DISTINCT FROM (NEW."name") OR OLD."visibility" IS DISTINCT FROM (NEW."visibility"))',
                            func="INSERT INTO boards_playerchange (game_id, player_id) VALUES (NEW.game_id, NEW.id); RETURN NULL;",
                            hash="26d3740639bb91e04470ea0c661524786979b3e8",
                            operation="UPDATE",
                            pgid="pgtrigger_owe_refresh_a84dd",
                            table="boards_player",
                            when="AFTER",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="inherit_exclusions",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="\n                    IF EXISTS (SELECT FROM added) AND EXISTS (\n                        SELECT FROM boards_exclusion WHERE id_hash IS NOT NULL\n                    ) THEN\n                        UPDATE boards_exclusion SET player_id = added.id, id_hash = NULL\n                        FROM added JOIN boards_game AS game ON game.id = added.game_id\n                        WHERE id_hash = sha256(game.secret || convert_to(external_id, 'UTF8'));\n                    END IF;\n                    RETURN NULL;\n                ",
                            hash="8164eca014ed6dea897cc9280143a0048ebfccd1",
                            level="STATEMENT",
                            operation="INSERT",
                            pgid="pgtrigger_inherit_exclusions_da000",
                            referencing="REFERENCING NEW TABLE AS added ",
                            table="boards_player",
                            when="AFTER",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="note_former_country",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            condition='WHEN (NEW."external_id" IS NOT NULL AND OLD."country" IS DISTINCT FROM (NEW."country"))',
                            func="INSERT INTO boards_formercountry (player_id, country) VALUES (OLD.id, OLD.country); RETURN NULL;",
                            hash="5d310d4455bb874cb73ace7d8349d9c23525aa4d",
                            operation="UPDATE",
                            pgid="pgtrigger_note_former_country_78d7a",
                            table="boards_player",
                            when="AFTER",
                        ),
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="StaffAccess",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("games", models.ManyToManyField(blank=True, related_name="+", to="boards.game")),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="access",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "limit to games",
                "verbose_name_plural": "limit to games",
            },
        ),
        migrations.CreateModel(
            name="ErasedId",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("id_hash", models.BinaryField()),
                ("erased_at", models.DateTimeField()),
                (
                    "game",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.game",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["game", "erased_at"], name="erased_ids_by_game")],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="announce_changes",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="PERFORM pg_notify('flowrank_catalog', ''); RETURN NULL;",
                            hash="b8f2c389a3eb179633b5ce5f1668d67aca53be0c",
                            operation="INSERT",
                            pgid="pgtrigger_announce_changes_ab8c1",
                            table="boards_erasedid",
                            when="AFTER",
                        ),
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("server", "Server"),
                            ("moderator", "Moderator"),
                            ("manager", "Manager"),
                        ],
                        max_length=16,
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=64)),
                (
                    "prefix",
                    models.CharField(
                        editable=False, max_length=16, unique=True, verbose_name="key ID"
                    ),
                ),
                ("digest", models.BinaryField(unique=True)),
                (
                    "modes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=64),
                        blank=True,
                        default=list,
                        size=None,
                    ),
                ),
                (
                    "scopes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=64),
                        blank=True,
                        default=list,
                        size=None,
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), editable=False
                    ),
                ),
                ("last_used_at", models.DateTimeField(editable=False, null=True)),
                ("revoked_at", models.DateTimeField(editable=False, null=True)),
                (
                    "game",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="keys",
                        to="boards.game",
                    ),
                ),
                ("rate", models.PositiveIntegerField(blank=True, null=True)),
            ],
            options={
                "verbose_name": "key",
                "ordering": ["-id"],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="announce_changes",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="PERFORM pg_notify('flowrank_catalog', ''); RETURN NULL;",
                            hash="680d0b217be2d470376a7222eb5b2b702b67ad88",
                            operation='DELETE OR UPDATE OF "role", "modes", "scopes", "rate", "revoked_at"',
                            pgid="pgtrigger_announce_changes_e6259",
                            table="boards_apikey",
                            when="AFTER",
                        ),
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Season",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.CharField(max_length=64, verbose_name="season ID")),
                ("every", models.CharField(max_length=16, verbose_name="schedule")),
                ("starts_at", models.DateTimeField(null=True)),
                ("ends_at", models.DateTimeField(blank=True, null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("scheduled", "Scheduled"),
                            ("open", "Open"),
                            ("closed", "Closed"),
                            ("review", "Review"),
                            ("finalized", "Finalized"),
                            ("archived", "Archived"),
                        ],
                        default="scheduled",
                        max_length=16,
                    ),
                ),
                ("state_since", models.DateTimeField(editable=False, null=True)),
                (
                    "next_step_at",
                    models.DateTimeField(
                        db_default=datetime.datetime(1970, 1, 1, 0, 0, tzinfo=datetime.UTC),
                        db_index=True,
                        editable=False,
                        null=True,
                    ),
                ),
                ("asked_state", models.CharField(db_default="", editable=False, max_length=16)),
                ("has_scores", models.BooleanField(default=False, editable=False)),
                ("backfilled", models.BooleanField(db_default=False, editable=False)),
                ("change_count", models.BigIntegerField(db_default=0, editable=False)),
                ("reviewed_count", models.BigIntegerField(db_default=-1, editable=False)),
                ("is_sealed", models.BooleanField(db_default=False, editable=False)),
                ("has_erasures", models.BooleanField(db_default=False, editable=False)),
                ("revision", models.IntegerField(db_default=0, editable=False)),
                (
                    "mode",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="seasons",
                        to="boards.mode",
                    ),
                ),
                ("max_attempts", models.IntegerField(blank=True, null=True)),
                ("requires_entry", models.BooleanField(db_default=False, default=False)),
            ],
            options={
                "ordering": [
                    models.OrderBy(models.F("starts_at"), descending=True, nulls_first=True),
                    "id",
                ],
                "indexes": [
                    models.Index(
                        condition=models.Q(("state", "review")),
                        fields=["id"],
                        name="seasons_in_review",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("mode", "slug"), name="season_id_in_mode"),
                    models.CheckConstraint(
                        condition=models.Q(("ends_at__gt", models.F("starts_at"))),
                        name="season_has_length",
                    ),
                ],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="announce_changes",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="PERFORM pg_notify('flowrank_catalog', coalesce(NEW.mode_id, OLD.mode_id)::text); RETURN NULL;",
                            hash="2eb47adb0ab85a21ec91c06d730ce44f0fe21667",
                            operation='INSERT OR DELETE OR UPDATE OF "starts_at", "ends_at", "state", "revision", "has_erasures"',
                            pgid="pgtrigger_announce_changes_8a1d7",
                            table="boards_season",
                            when="AFTER",
                        ),
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Exclusion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("starts_at", models.DateTimeField()),
                ("ends_at", models.DateTimeField(null=True)),
                ("is_active", models.BooleanField(default=True)),
                ("id_hash", models.BinaryField(null=True)),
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
                    models.Index(fields=["player"], name="exclusions_by_player"),
                    models.Index(
                        condition=models.Q(("is_active", True)),
                        fields=["ends_at"],
                        name="exclusions_by_end",
                    ),
                    models.Index(
                        condition=models.Q(("id_hash__isnull", False)),
                        fields=["id_hash"],
                        name="exclusions_by_hash",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Friendship",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "player_id",
                        "friend",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("friend", models.TextField(db_collation="C")),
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
                "indexes": [models.Index(fields=["friend"], name="friendships_by_friend")],
            },
        ),
        migrations.CreateModel(
            name="PlayerChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("recount", models.BooleanField(db_default=False)),
                (
                    "game",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.game",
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
                "indexes": [models.Index(fields=["game", "id"], name="player_changes_by_game")],
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("actor", models.TextField()),
                ("action", models.TextField()),
                ("target", models.TextField()),
                ("reason", models.TextField(null=True)),
                ("details", models.JSONField(default=dict)),
                (
                    "game",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="boards.game",
                    ),
                ),
                (
                    "player",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.player",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "audit trail",
                "ordering": ["-id"],
                "indexes": [
                    models.Index(fields=["game", "id"], name="audit_by_game"),
                    models.Index(
                        condition=models.Q(("player__isnull", False)),
                        fields=["player"],
                        name="audit_by_player",
                    ),
                    models.Index(
                        condition=models.Q(("player", None)),
                        fields=["game", "target"],
                        name="audit_by_target",
                    ),
                ],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="append_only",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;",
                            hash="8efa96fbebe199f630680d1d74bbfee54297f5e1",
                            level="STATEMENT",
                            operation="TRUNCATE OR DELETE",
                            pgid="pgtrigger_append_only_e4d00",
                            table="boards_auditentry",
                            when="BEFORE",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="changed_only_by_erasure",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="IF NOT (to_jsonb(NEW) = to_jsonb(OLD) || jsonb_build_object('reason', NULL) AND EXISTS (SELECT FROM boards_player WHERE id = OLD.player_id AND external_id IS NULL)) THEN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END IF; RETURN NEW;",
                            hash="24582d93053b3a9ca57b44741ff61e4ed1c7014e",
                            operation="UPDATE",
                            pgid="pgtrigger_changed_only_by_erasure_e9693",
                            table="boards_auditentry",
                            when="BEFORE",
                        ),
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Board",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("scope", models.CharField(max_length=64)),
                ("version", models.BigIntegerField(db_default=0, verbose_name="ranking version")),
                ("player_count", models.BigIntegerField(db_default=0, verbose_name="players")),
                ("event_count", models.BigIntegerField(db_default=0, verbose_name="events")),
                (
                    "layouts",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), db_default=[], size=None
                    ),
                ),
                (
                    "season",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="boards",
                        to="boards.season",
                    ),
                ),
                (
                    "has_index",
                    models.GeneratedField(
                        db_persist=True,
                        expression=models.Q(
                            ("scope__startswith", "league-"),
                            ("scope__startswith", "team-"),
                            _connector="OR",
                            _negated=True,
                        ),
                        output_field=models.BooleanField(),
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("season", "scope"), name="scope_in_season")
                ],
                "indexes": [
                    models.Index(
                        condition=models.Q(("has_index", True)),
                        fields=["season"],
                        name="boards_with_an_index",
                    ),
                    models.Index(
                        condition=models.Q(("has_index", True)),
                        fields=["id"],
                        name="boards_with_an_index_by_id",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("created_at", models.DateTimeField()),
                ("actor", models.TextField()),
                ("reason", models.TextField(blank=True)),
                ("tiers", models.JSONField()),
                (
                    "season",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.season",
                    ),
                ),
            ],
            options={
                "ordering": ["-number"],
                "constraints": [
                    models.UniqueConstraint(fields=("season", "number"), name="revision_once")
                ],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="append_only",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;",
                            hash="333d439acbedb17ad49d4cb1d97ffccfa24678ec",
                            level="STATEMENT",
                            operation="TRUNCATE OR UPDATE",
                            pgid="pgtrigger_append_only_763a3",
                            table="boards_revision",
                            when="BEFORE",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="kept_while_owned",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="IF NOT (NOT EXISTS (SELECT FROM boards_season WHERE id = OLD.season_id)) THEN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END IF; RETURN OLD;",
                            hash="9a34174c7ba9164322747f1983faaa52033a50d2",
                            operation="DELETE",
                            pgid="pgtrigger_kept_while_owned_9fe10",
                            table="boards_revision",
                            when="BEFORE",
                        ),
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Standing",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "player_id",
                        "season_id",
                        "board_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "columns",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), size=None
                    ),
                ),
                ("achieved_at", models.DateTimeField()),
                ("event_id", models.TextField()),
                ("moved", models.BooleanField()),
                ("country", models.TextField(null=True)),
                ("member", models.BinaryField()),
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
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.season",
                    ),
                ),
                ("metadata", models.TextField(null=True)),
            ],
            options={
                "indexes": [models.Index(fields=["board"], name="standings_by_board")],
            },
        ),
        migrations.CreateModel(
            name="FinalBoard",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "board_id",
                        "revision",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("revision", models.IntegerField()),
                ("player_count", models.BigIntegerField()),
                ("checksum", models.TextField()),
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
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="append_only",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;",
                            hash="29dcb68bb1983c6d0fd270599e4279a6d8e13acc",
                            level="STATEMENT",
                            operation="TRUNCATE OR UPDATE",
                            pgid="pgtrigger_append_only_42be2",
                            table="boards_finalboard",
                            when="BEFORE",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="kept_while_owned",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="IF NOT (NOT EXISTS (SELECT FROM boards_board WHERE id = OLD.board_id)) THEN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END IF; RETURN OLD;",
                            hash="1d466897207f4c564cc55777d8a7f57369091749",
                            operation="DELETE",
                            pgid="pgtrigger_kept_while_owned_98879",
                            table="boards_finalboard",
                            when="BEFORE",
                        ),
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="FinalEntry",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "board_id",
                        "revision",
                        "place",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("revision", models.IntegerField()),
                ("place", models.IntegerField()),
                ("achieved_at", models.DateTimeField()),
                (
                    "columns",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), size=None
                    ),
                ),
                ("country", models.TextField(null=True)),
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
                ("metadata", models.TextField(null=True)),
                ("shared_rank", models.IntegerField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["player", "board"], name="final_entries_by_player")
                ],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="append_only",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;",
                            hash="7bede7fc263248c73be202e1707f6fc2c6d93037",
                            level="STATEMENT",
                            operation="TRUNCATE",
                            pgid="pgtrigger_append_only_2f7d9",
                            table="boards_finalentry",
                            when="BEFORE",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="kept_while_owned",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="IF NOT (NOT EXISTS (SELECT FROM boards_board WHERE id = OLD.board_id)) THEN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END IF; RETURN OLD;",
                            hash="f747929bc0c2708d87744942edc8ff94463917b7",
                            operation="DELETE",
                            pgid="pgtrigger_kept_while_owned_f8e75",
                            table="boards_finalentry",
                            when="BEFORE",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="changed_only_by_erasure",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="IF NOT (to_jsonb(NEW) = to_jsonb(OLD) || jsonb_build_object('country', NULL, 'metadata', NULL) AND EXISTS (SELECT FROM boards_player WHERE id = OLD.player_id AND external_id IS NULL)) THEN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END IF; RETURN NEW;",
                            hash="c54a132ec1b8f2e14ec2fb54e24367be68753592",
                            operation="UPDATE",
                            pgid="pgtrigger_changed_only_by_erasure_7e4f0",
                            table="boards_finalentry",
                            when="BEFORE",
                        ),
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="RevisionChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("rank", models.IntegerField(null=True)),
                ("previous_rank", models.IntegerField(null=True)),
                (
                    "columns",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), null=True, size=None
                    ),
                ),
                (
                    "previous_columns",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), null=True, size=None
                    ),
                ),
                ("tier", models.TextField(null=True)),
                ("previous_tier", models.TextField(null=True)),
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
                    "revision",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.revision",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["revision", "id"], name="changes_by_revision")],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="append_only",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;",
                            hash="b12dbf10e847a2aa598a0ef4fd9694d45b09d98b",
                            level="STATEMENT",
                            operation="TRUNCATE OR UPDATE",
                            pgid="pgtrigger_append_only_96941",
                            table="boards_revisionchange",
                            when="BEFORE",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="kept_while_owned",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="IF NOT (NOT EXISTS (SELECT FROM boards_board WHERE id = OLD.board_id)) THEN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END IF; RETURN OLD;",
                            hash="225ce462baf5e6ec0ea8f645b505bf7860078ffe",
                            operation="DELETE",
                            pgid="pgtrigger_kept_while_owned_5b0a3",
                            table="boards_revisionchange",
                            when="BEFORE",
                        ),
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="DatabaseRun",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("start", models.BigIntegerField()),
                (
                    "index_names",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), db_default=[], size=None
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Entrant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("is_entered", models.BooleanField(db_default=False)),
                ("attempts_used", models.IntegerField(db_default=0)),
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
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="boards.season",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("player", "season"), name="entrant_once")
                ],
                "indexes": [models.Index(fields=["season", "id"], name="entrants_by_season")],
            },
        ),
        migrations.CreateModel(
            name="LeagueSeason",
            fields=[
                (
                    "season",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="league",
                        serialize=False,
                        to="boards.season",
                    ),
                ),
                (
                    "stage",
                    models.SmallIntegerField(
                        choices=[
                            (0, "Waiting"),
                            (1, "Catching Up"),
                            (2, "Running"),
                            (3, "Rolled Over"),
                        ]
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("stage__lt", 3)),
                        fields=["season"],
                        name="leagues_not_rolled_over",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Placement",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "player_id",
                        "season_id",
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
                    "season",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.season",
                    ),
                ),
                ("tier", models.TextField()),
                ("number", models.IntegerField()),
                ("seat", models.IntegerField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("season", "tier", "number", "seat"), name="seat_once"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="TierMove",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "mode_id",
                        "player_id",
                        "at",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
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
                ("at", models.DateTimeField()),
                ("tier", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="FormerCountry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("country", models.TextField(null=True)),
                (
                    "left_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), db_index=True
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
                    models.Index(fields=["player", "left_at"], name="former_countries_by_player")
                ],
            },
        ),
        migrations.CreateModel(
            name="FinalAward",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "revision_id",
                        "last_grant",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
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
                (
                    "revision",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="boards.revision",
                    ),
                ),
                ("last_grant", models.BigIntegerField()),
                ("tier", models.TextField()),
                ("first_place", models.IntegerField()),
                ("last_place", models.IntegerField()),
                ("first_rank", models.IntegerField()),
                ("last_rank", models.IntegerField()),
            ],
            options={
                "indexes": [models.Index(fields=["board", "revision"], name="awards_by_board")],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="append_only",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;",
                            hash="17b423d648f0f1431ff8a09d54a5e6b220912cbe",
                            level="STATEMENT",
                            operation="TRUNCATE OR UPDATE",
                            pgid="pgtrigger_append_only_b01ca",
                            table="boards_finalaward",
                            when="BEFORE",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="kept_while_owned",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="IF NOT (NOT EXISTS (SELECT FROM boards_board WHERE id = OLD.board_id)) THEN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END IF; RETURN OLD;",
                            hash="5c2cda997fcaf54bf51fce844583659c72410210",
                            operation="DELETE",
                            pgid="pgtrigger_kept_while_owned_dc4c2",
                            table="boards_finalaward",
                            when="BEFORE",
                        ),
                    ),
                ],
            },
        ),
    ]
