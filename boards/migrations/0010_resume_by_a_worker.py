from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("boards", "0009_teams")]

    operations = [
        migrations.AddField("interruption", "resume_asked_by", models.TextField(db_default="")),
        migrations.AddField("interruption", "resume_report", models.TextField(db_default="")),
    ]
