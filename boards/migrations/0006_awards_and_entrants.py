import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("boards", "0005_has_index"),
    ]

    operations = [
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
        ),
        migrations.RemoveField(
            model_name="revision",
            name="awards",
        ),
        migrations.AlterField(
            model_name="entrant",
            name="season",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="boards.season",
            ),
        ),
        migrations.AddIndex(
            model_name="entrant",
            index=models.Index(fields=["season", "id"], name="entrants_by_season"),
        ),
        migrations.AddIndex(
            model_name="finalaward",
            index=models.Index(fields=["board", "revision"], name="awards_by_board"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="finalaward",
            trigger=pgtrigger.compiler.Trigger(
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
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="finalaward",
            trigger=pgtrigger.compiler.Trigger(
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
        ),
    ]
