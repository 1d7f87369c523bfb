"""What Django cannot declare, and the new tables' rows for a database of release 0.1.0."""

from pathlib import Path

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("boards", "0003_prizes_restores_and_privacy"),
        ("scoring", "0002_partitions_and_views"),
    ]

    operations = [migrations.RunSQL([Path(__file__).with_suffix(".sql").read_text()])]
