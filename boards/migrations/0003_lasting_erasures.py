"""Erasures are kept for good, and an erased player's spent attempts are kept too."""

from pathlib import Path

import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("boards", "0002_functions_and_storage"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="erasedid",
            name="erased_ids_by_game",
        ),
        migrations.AddField(
            model_name="entrant",
            name="id_hash",
            field=models.BinaryField(null=True),
        ),
        migrations.AddIndex(
            model_name="entrant",
            index=models.Index(
                condition=models.Q(("id_hash__isnull", False)),
                fields=["id_hash"],
                name="entrants_by_hash",
            ),
        ),
        migrations.AddIndex(
            model_name="erasedid",
            index=models.Index(fields=["erased_at"], name="erased_ids_by_time"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="player",
            trigger=pgtrigger.compiler.Trigger(
                name="inherit_attempts",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n                    IF EXISTS (SELECT FROM added) AND EXISTS (\n                        SELECT FROM boards_entrant WHERE id_hash IS NOT NULL\n                    ) THEN\n                        UPDATE boards_entrant SET player_id = added.id, id_hash = NULL\n                        FROM added WHERE id_hash = boards_hash_player_id(game_id, external_id);\n                    END IF;\n                    RETURN NULL;\n                ",
                    hash="99729b6612b20fbbb9886a990f05a4b5828e2542",
                    level="STATEMENT",
                    operation="INSERT",
                    pgid="pgtrigger_inherit_attempts_df077",
                    referencing="REFERENCING NEW TABLE AS added ",
                    table="boards_player",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="erasedid",
            constraint=models.UniqueConstraint(fields=("id_hash", "erased_at"), name="erased_once"),
        ),
        migrations.RunSQL([Path(__file__).with_suffix(".sql").read_text()]),
    ]
