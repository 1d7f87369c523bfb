"""Taking a batch from the inbox costs the same however long the backlog is."""

from django.db import connection, transaction

from boards import locks
from boards.models import Player
from scoring.applying.apply import apply_items
from scoring.applying.drain import BATCH_SIZE
from tests.support.work import counted

FILLING = """
    INSERT INTO scoring_inboxitem (mode_id, id, player_id)
    SELECT %s, id, %s FROM generate_series(1, %s) AS id
"""
QUIET_MODE, BUSY_MODE = -1, -2  # Neither exists, so their items are only taken.


def test_batch_reads_no_more_of_a_backlog_that_is_newer_than_the_statistics(game, workers):
    game.player("ava", name="Ava")
    player = Player.objects.get(game__slug=game.id).id
    with workers.paused(), transaction.atomic(), connection.cursor() as cursor:
        # Like an inbox that has been worked off: many pages, and a few items.
        cursor.execute(FILLING, [QUIET_MODE, player, 10 * BATCH_SIZE])
        cursor.execute("DELETE FROM scoring_inboxitem WHERE mode_id = %s AND id > 20", [QUIET_MODE])
        cursor.execute("ANALYZE scoring_inboxitem")
        cursor.execute(FILLING, [BUSY_MODE, player, 20 * BATCH_SIZE])
        # The statement itself must keep to the inbox's index.
        with counted("scoring_inboxitem") as unlocked:
            assert apply_items([BUSY_MODE], BATCH_SIZE).item_count == BATCH_SIZE
        # The writer's lock forbids scans of the other tables, such as a short list of bans.
        locks.become_writer(BUSY_MODE)
        with counted() as work:
            assert apply_items([BUSY_MODE], BATCH_SIZE).item_count == BATCH_SIZE
        transaction.set_rollback(True)
    assert unlocked.rows_read < 10 * BATCH_SIZE
    assert work.rows_read < 10 * BATCH_SIZE
