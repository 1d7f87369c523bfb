from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("boards", "0004_former_countries_and_index_names")]

    operations = [
        migrations.RemoveIndex(model_name="board", name="boards_with_an_index"),
        migrations.AddField(
            model_name="board",
            name="has_index",
            field=models.GeneratedField(
                db_persist=True,
                expression=models.Q(
                    ("scope__startswith", "league-"),
                    ("scope__startswith", "team-"),
                    _connector="OR",
                    _negated=True,
                ),
                output_field=models.BooleanField(),
            ),
        ),
        migrations.AddIndex(
            model_name="board",
            index=models.Index(
                condition=models.Q(("has_index", True)),
                fields=["season"],
                name="boards_with_an_index",
            ),
        ),
        migrations.AddIndex(
            model_name="board",
            index=models.Index(
                condition=models.Q(("has_index", True)),
                fields=["id"],
                name="boards_with_an_index_by_id",
            ),
        ),
    ]
