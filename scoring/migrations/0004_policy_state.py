from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("scoring", "0003_prizes_restores_and_privacy")]

    # A nullable column with no default is added without rewriting the table.
    operations = [
        migrations.AddField("checkpoint", "state", ArrayField(models.BigIntegerField(), null=True))
    ]
