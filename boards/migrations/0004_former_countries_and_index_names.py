import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("boards", "0003_indexes_for_pages"),
    ]

    operations = [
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
            ],
        ),
        migrations.AddField(
            model_name="databaserun",
            name="index_names",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(), db_default=[], size=None
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="player",
            trigger=pgtrigger.compiler.Trigger(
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
        ),
        migrations.AddField(
            model_name="formercountry",
            name="player",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="boards.player",
            ),
        ),
        migrations.AddIndex(
            model_name="formercountry",
            index=models.Index(fields=["player", "left_at"], name="former_countries_by_player"),
        ),
    ]
