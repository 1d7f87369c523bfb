from pathlib import Path

import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scoring", "0004_gaps_secrets_and_redis_in_use"),
    ]

    operations = [
        migrations.AddField(
            model_name="finalizerequest",
            name="corrected_players",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), db_default=[], default=list, size=None
            ),
        ),
        migrations.AddField(
            model_name="finalizerequest",
            name="takes_decisions",
            field=models.BooleanField(db_default=False),
        ),
        migrations.RunSQL([Path(__file__).with_suffix(".sql").read_text()]),
    ]
