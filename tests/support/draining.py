"""Draining the inbox in the test's own thread."""

from contextlib import contextmanager
from unittest import mock

from boards.models import Game
from scoring.applying import drain


def drain_all():
    while drain.drain_once(lambda board: None) or drain.waiting_work() != ({}, False):
        pass


@contextmanager
def own_modes_only(game, workers):
    """No worker drains or holds a lock, and items that earlier tests left are passed over."""
    game_id, waiting_work = Game.objects.get(slug=game.id).id, drain.waiting_work

    def own_work():
        queues, players_changed = waiting_work()
        return {
            mode: queue for mode, queue in queues.items() if abs(queue) == game_id
        }, players_changed

    with workers.paused(), mock.patch.object(drain, "waiting_work", own_work):
        drain_all()
        yield
