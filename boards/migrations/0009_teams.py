import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.functions.text
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

from foundation.stores.postgres import Statements
from foundation.stores.resumable_migrations import InBatches, ResumableMigration

sql = Statements(__file__)


class Migration(ResumableMigration):
    dependencies = [
        ("boards", "0008_carried_results"),
    ]

    operations = [
        migrations.CreateModel(
            name="Participant",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("kind", models.TextField()),
                ("external_id", models.TextField(null=True)),
                ("name", models.TextField(null=True)),
                ("winner_hash", models.BinaryField(null=True)),
            ],
            options={
                "managed": False,
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="standing",
            name="lineup",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), null=True, size=None
            ),
        ),
        migrations.AlterField(
            model_name="revisionchange",
            name="player",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="boards.participant",
            ),
        ),
        migrations.AlterField(
            model_name="withheldgrant",
            name="player",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="boards.participant",
            ),
        ),
        migrations.CreateModel(
            name="Team",
            fields=[
                (
                    "id",
                    models.BigIntegerField(
                        db_default=models.Func(
                            models.Value("boards_player_id_seq"), function="nextval"
                        ),
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("external_id", models.TextField(db_collation="C", verbose_name="team ID")),
                ("name", models.TextField(null=True)),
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
                        name="teams_by_name",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("game", "external_id"), name="team_id_in_game")
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="team",
            trigger=pgtrigger.compiler.Trigger(
                name="owe_refresh",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."name" IS DISTINCT FROM (NEW."name"))',
                    func="INSERT INTO boards_playerchange (game_id, player_id) VALUES (NEW.game_id, NEW.id); RETURN NULL;",
                    hash="531e94f651e031e65fed52682f19e84632ca610c",
                    operation="UPDATE",
                    pgid="pgtrigger_owe_refresh_10f53",
                    table="boards_team",
                    when="AFTER",
                ),
            ),
        ),
        migrations.RunSQL([sql.text("participant_view").decode()]),
        InBatches("Teams", sql.text("move_teams"), table="boards_player"),
    ]
