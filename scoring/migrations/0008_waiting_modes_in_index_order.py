from pathlib import Path

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("scoring", "0007_confirmed_finalizing")]

    operations = [migrations.RunSQL([Path(__file__).with_suffix(".sql").read_text()])]
