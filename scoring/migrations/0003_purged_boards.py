import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("scoring", "0002_partitions_and_views")]

    operations = [
        migrations.AddField(
            model_name="modepurge",
            name="board_ids",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), db_default=[], size=None
            ),
        ),
    ]
