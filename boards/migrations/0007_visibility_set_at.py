from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("boards", "0006_rollover_reruns"),
    ]

    operations = [
        migrations.AddField(
            model_name="player",
            name="visibility_set_at",
            field=models.DateTimeField(null=True),
        ),
    ]
