from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("boards", "0006_kinds_of_scope")]

    # A nullable column with no default is added without rewriting the table.
    operations = [
        migrations.AddField("standing", "state", ArrayField(models.BigIntegerField(), null=True))
    ]
