from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("scoring", "0006_parts_of_messages")]

    operations = [
        migrations.AddField("finalizerequest", "confirmation", models.TextField(null=True)),
    ]
