"""What Django cannot declare."""

from pathlib import Path

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("scoring", "0001_initial"), ("boards", "0002_functions_and_storage")]

    operations = [migrations.RunSQL([Path(__file__).with_suffix(".sql").read_text()])]
