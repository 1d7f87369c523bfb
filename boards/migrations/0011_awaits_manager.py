from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("boards", "0010_confirmed_revisions"),
    ]

    operations = [
        migrations.AddField(
            model_name="season",
            name="awaits_manager",
            field=models.BooleanField(db_default=False, editable=False),
        ),
    ]
