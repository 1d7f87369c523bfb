from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("boards", "0009_standard_countries")]

    operations = [migrations.AddField("revision", "confirmation", models.TextField(null=True))]
