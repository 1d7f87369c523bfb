"""A change to a profile reaches a player's first standing in a mode, even while it is written."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from unittest import mock

import pytest
from django.db import connection

from api import decisions as decisions_api
from boards.models import Standing
from scoring.applying import drain, mode_standings
from scoring.correcting import corrections
from tests.support.client import ANONYMOUS, ids
from tests.support.commands import flowrank
from tests.support.draining import drain_all, own_modes_only
from tests.support.moderating import decide, undo


@contextmanager
def profile_changed_before_saving(game):
    """Ava changes after the next writer has read her, and that is passed on before it commits."""
    save = mode_standings.save

    def change():
        with closing(connection):
            game.player("ava", country="BR", visibility="private")
            drain.drain_once(lambda board: None)

    def change_and_save(*args, **options):
        if saving.call_count == 1:
            with ThreadPoolExecutor(1) as elsewhere:
                elsewhere.submit(change).result()
        return save(*args, **options)

    with mock.patch.object(mode_standings, "save", side_effect=change_and_save) as saving:
        yield


def restore_event(game):
    decision = decide(game, "invalidate", eventId="only")
    with profile_changed_before_saving(game):
        undo(game, decision)


def unban_through_the_inbox(game):
    decide(game, "ban", playerId="ava")
    drain_all()
    with (
        mock.patch.object(corrections, "MODES_AT_ONCE", 0),
        mock.patch.object(decisions_api, "WAIT_SECONDS", 0),
    ):
        decide(game, "unban", playerId="ava")
    with profile_changed_before_saving(game):
        drain_all()


def repair_lost_standing(game):
    Standing.objects.filter(player__game__slug=game.id).delete()
    with profile_changed_before_saving(game):
        assert flowrank("verify", f"{game.id}:solo", "--repair")[0] == 0


@pytest.mark.parametrize("put_back", [restore_event, unban_through_the_inbox, repair_lost_standing])
def test_player_who_changes_while_being_put_back_is_shown_as_changed(game, workers, put_back):
    game.mode(countryBoards=True, public=True)
    game.submit("ava", 5, eventId="only")
    with own_modes_only(game, workers):
        put_back(game)
        drain_all()
    game.settle()
    assert [entry["country"] for entry in game.top()["entries"]] == ["BR"]
    assert ids(game.top("solo:all-time:country-BR")) == ["ava"]
    assert ids(game.top(by=ANONYMOUS)) == [None]
