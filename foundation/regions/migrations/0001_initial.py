from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            name="Epoch",
            fields=[
                ("number", models.IntegerField(primary_key=True, serialize=False)),
                ("owner", models.TextField()),
                ("standby", models.TextField(blank=True)),
                ("began_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="LastSweep",
            fields=[
                ("id", models.SmallIntegerField(primary_key=True, serialize=False)),
                ("swept_at", models.DateTimeField()),
                ("freshness", models.BinaryField()),
            ],
        ),
    ]
