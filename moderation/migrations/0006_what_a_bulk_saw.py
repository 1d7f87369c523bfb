from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("moderation", "0005_skipped_changes")]

    operations = [
        migrations.AddField("bulk", "seen", models.JSONField(default=dict)),
        migrations.AddField("bulk", "changed_cases", models.JSONField(default=list)),
    ]
