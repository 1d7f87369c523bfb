from django.db import migrations, models

from foundation.stores.postgres import Statements
from foundation.stores.resumable_migrations import InBatches, ResumableMigration

sql = Statements(__file__)


class Migration(ResumableMigration):
    dependencies = [("boards", "0005_standard_countries")]

    operations = [
        migrations.RunSQL(
            [sql.text("add_kind").decode()],
            state_operations=[
                migrations.AddField("board", "kind", models.TextField()),
                migrations.AlterField("board", "has_index", models.BooleanField()),
            ],
        ),
        InBatches("Kinds of board", sql.text("fill_kind"), table="boards_board"),
        migrations.RunSQL("ALTER TABLE boards_board ALTER kind DROP DEFAULT"),
    ]
