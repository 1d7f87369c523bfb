import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("moderation", "0003_names_in_free_text")]

    operations = [
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(fields=["case", "event"], name="holds_by_case"),
        ),
        migrations.AlterField(
            model_name="hold",
            name="case",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="holds",
                to="moderation.case",
            ),
        ),
    ]
