"""Former names are kept, and an erasure may take names out of the audit trail and revisions."""

from pathlib import Path

import django.contrib.postgres.fields
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("boards", "0007_visibility_set_at"),
    ]

    operations = [
        migrations.RunSQL([Path(__file__).with_suffix(".sql").read_text()]),
        migrations.CreateModel(
            name="FormerName",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="TextErasure",
            fields=[
                (
                    "player",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="boards.player",
                    ),
                ),
                ("external_id", models.TextField(verbose_name="player ID")),
                (
                    "names",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), size=None
                    ),
                ),
                ("column", models.TextField(null=True)),
                ("after", models.BigIntegerField(default=0)),
                ("is_searched", models.BooleanField(default=False)),
            ],
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name="auditentry",
            name="changed_only_by_erasure",
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name="revision",
            name="append_only",
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="auditentry",
            trigger=pgtrigger.compiler.Trigger(
                name="changed_only_by_erasure",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF NOT (to_jsonb(NEW) = to_jsonb(OLD) || jsonb_build_object('reason', NULL) AND EXISTS (SELECT FROM boards_player WHERE id = OLD.player_id AND external_id IS NULL) OR to_jsonb(NEW) - '{reason,details}'::text[] = to_jsonb(OLD) - '{reason,details}'::text[] AND boards_is_redaction(OLD.reason::text, NEW.reason::text) AND boards_is_redaction(OLD.details::text, NEW.details::text) AND EXISTS (SELECT FROM boards_texterasure WHERE NOT is_searched)) THEN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END IF; RETURN NEW;",
                    hash="791eb44610386bb8a43c3fe49b78ea9d2087c246",
                    operation="UPDATE",
                    pgid="pgtrigger_changed_only_by_erasure_e9693",
                    table="boards_auditentry",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="player",
            trigger=pgtrigger.compiler.Trigger(
                name="note_former_name",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (NEW."external_id" IS NOT NULL AND OLD."name" IS DISTINCT FROM (NEW."name") AND OLD."name" IS NOT NULL)',
                    func="INSERT INTO boards_formername (player_id, name) VALUES (OLD.id, OLD.name) ON CONFLICT DO NOTHING; RETURN NULL;",
                    hash="4e922e4a75db11f626b6dc1fceec20f020a4a050",
                    operation="UPDATE",
                    pgid="pgtrigger_note_former_name_41af1",
                    table="boards_player",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="revision",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;",
                    hash="e3a5aebe8299121ad44c6e9c1ceacf57acd15606",
                    level="STATEMENT",
                    operation="TRUNCATE",
                    pgid="pgtrigger_append_only_763a3",
                    table="boards_revision",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="revision",
            trigger=pgtrigger.compiler.Trigger(
                name="changed_only_by_erasure",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF NOT (to_jsonb(NEW) - '{reason}'::text[] = to_jsonb(OLD) - '{reason}'::text[] AND boards_is_redaction(OLD.reason::text, NEW.reason::text) AND EXISTS (SELECT FROM boards_texterasure WHERE NOT is_searched)) THEN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END IF; RETURN NEW;",
                    hash="bfabf284e2a1ba722be49d4c5a7f3233780ebfdb",
                    operation="UPDATE",
                    pgid="pgtrigger_changed_only_by_erasure_b6f0b",
                    table="boards_revision",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddField(
            model_name="formername",
            name="player",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="boards.player",
            ),
        ),
        migrations.AddField(
            model_name="texterasure",
            name="game",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="boards.game"
            ),
        ),
        migrations.AddConstraint(
            model_name="formername",
            constraint=models.UniqueConstraint(fields=("player", "name"), name="former_name_once"),
        ),
    ]
