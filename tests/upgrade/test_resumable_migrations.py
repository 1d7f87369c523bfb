import re
from unittest import mock

import pytest
from django.db import IntegrityError, connection, migrations
from django.db.migrations.state import ProjectState

from foundation.stores import resumable_migrations
from foundation.stores.resumable_migrations import InBatches, ResumableMigration


class Counting(ResumableMigration):
    """No step of it is safe to repeat."""

    operations = [
        migrations.RunSQL("CREATE TABLE counted (id bigint PRIMARY KEY, times int DEFAULT 0)"),
        migrations.RunSQL("INSERT INTO counted SELECT unnest('{1,2,3,4,5,1000000000000}'::int8[])"),
        migrations.RunSQL("ALTER TABLE counted ADD CONSTRAINT fault CHECK (id <> 4 OR times = 0)"),
        InBatches(
            "Counting",
            b"UPDATE counted SET times = times + 1 WHERE id BETWEEN %(first)s AND %(last)s",
            table="counted",
        ),
        migrations.RunSQL("UPDATE counted SET times = times * 10"),
    ]


@pytest.fixture
def cursor(database):
    with connection.cursor() as own, mock.patch.object(resumable_migrations, "KEYS_IN_A_BATCH", 2):
        yield own
        own.execute("DROP TABLE IF EXISTS counted, flowrank_migration_progress")


def test_interrupted_migration_carries_on_and_does_everything_once(cursor, capsys):
    def migrate():
        Counting("0001_counting", "tests").apply(ProjectState(), connection.schema_editor())

    def times():
        cursor.execute("SELECT array_agg(times ORDER BY id) FROM counted")
        return cursor.fetchone()[0]

    with pytest.raises(IntegrityError):
        migrate()
    assert times() == [1, 1, 0, 0, 0, 0]
    resumable_migrations.forget_finished()
    cursor.execute("ALTER TABLE counted DROP CONSTRAINT fault")
    migrate()
    migrate()  # As when it is killed just before Django records it.
    assert times() == [10] * 6
    assert re.findall(r"Counting: (\d+)%", capsys.readouterr().out) == ["25", "50", "75", "100"]
