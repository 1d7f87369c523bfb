"""An erasure may take names out of a decision's reason."""

import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("boards", "0008_names_in_free_text"),
        ("moderation", "0002_withheld_grants"),
    ]

    operations = [
        pgtrigger.migrations.RemoveTrigger(
            model_name="decision",
            name="changed_only_by_erasure",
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
    ]
