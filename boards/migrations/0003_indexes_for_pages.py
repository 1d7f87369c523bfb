from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("boards", "0002_functions_and_storage")]

    operations = [
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                condition=models.Q(("player", None)),
                fields=["game", "target"],
                name="audit_by_target",
            ),
        ),
        migrations.AddIndex(
            model_name="board",
            index=models.Index(
                condition=models.Q(
                    ("scope__startswith", "league-"),
                    ("scope__startswith", "team-"),
                    _connector="OR",
                    _negated=True,
                ),
                fields=["season"],
                name="boards_with_an_index",
            ),
        ),
    ]
