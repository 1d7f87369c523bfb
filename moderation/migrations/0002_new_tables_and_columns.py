from pathlib import Path

import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

from foundation.stores.resumable_migrations import ResumableMigration


class Migration(ResumableMigration):
    dependencies = [
        ("boards", "0003_new_tables_and_columns"),
        ("moderation", "0001_initial"),
        ("scoring", "0003_new_tables_and_columns"),
    ]

    operations = [
        migrations.CreateModel(
            name="FinalRecount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LastDecisionTakenIn",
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
                ("decision_id", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="SkippedChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("until", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Withholding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("since", models.DateTimeField()),
            ],
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name="decision",
            name="changed_only_by_erasure",
        ),
        migrations.AddField(
            model_name="bulk",
            name="changed_cases",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="bulk",
            name="seen",
            field=models.JSONField(default=dict),
        ),
        migrations.AlterField(
            model_name="hold",
            name="case",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="holds",
                to="moderation.case",
            ),
        ),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(fields=["case", "event"], name="holds_by_case"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="decision",
            trigger=pgtrigger.compiler.Trigger(
                name="changed_only_by_erasure",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF NOT (to_jsonb(NEW) = to_jsonb(OLD) || jsonb_build_object('reason', NULL) AND EXISTS (SELECT FROM boards_player WHERE id = OLD.player_id AND external_id IS NULL) OR to_jsonb(NEW) - '{reason}'::text[] = to_jsonb(OLD) - '{reason}'::text[] AND boards_is_redaction(OLD.reason::text, NEW.reason::text) AND EXISTS (SELECT FROM boards_texterasure WHERE NOT is_searched)) THEN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END IF; RETURN NEW;",
                    hash="1a7c703a9772cc4c47da7a6fcecd6a85f5a3ff13",
                    operation="UPDATE",
                    pgid="pgtrigger_changed_only_by_erasure_82b34",
                    table="moderation_decision",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddField(
            model_name="finalrecount",
            name="decision",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="moderation.decision",
            ),
        ),
        migrations.AddField(
            model_name="finalrecount",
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
            model_name="finalrecount",
            name="season",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="boards.season"
            ),
        ),
        migrations.AddField(
            model_name="skippedchange",
            name="event",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="scoring.event",
            ),
        ),
        migrations.AddField(
            model_name="skippedchange",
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
            model_name="skippedchange",
            name="season",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="boards.season",
            ),
        ),
        migrations.AddField(
            model_name="withholding",
            name="case",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="withholdings",
                to="moderation.case",
            ),
        ),
        migrations.AddField(
            model_name="withholding",
            name="grant",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="withholdings",
                to="boards.withheldgrant",
            ),
        ),
        migrations.AddIndex(
            model_name="finalrecount",
            index=models.Index(fields=["player"], name="final_recounts_by_player"),
        ),
        migrations.AddIndex(
            model_name="skippedchange",
            index=models.Index(fields=["season", "event"], name="skipped_changes_by_season"),
        ),
        migrations.AddIndex(
            model_name="skippedchange",
            index=models.Index(fields=["player"], name="skipped_changes_by_player"),
        ),
        migrations.RunSQL([Path(__file__).with_suffix(".sql").read_text()]),
    ]
