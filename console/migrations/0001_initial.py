from django.db import migrations, models
from django.db.models.functions import Now


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            name="Submission",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("received_at", models.DateTimeField(db_default=Now(), db_index=True)),
                ("has_acted", models.BooleanField(null=True)),
                ("encrypted_answer", models.BinaryField(default=b"")),
            ],
            options={"default_permissions": ()},
        ),
    ]
