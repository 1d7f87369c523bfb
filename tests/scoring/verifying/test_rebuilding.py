"""Rebuilds that meet damaged standings, a full Redis, or another rebuilder."""

from unittest import mock

import pytest

from boards import locks
from foundation.stores import leases, redis
from scoring import tasks
from scoring.indexing import health, outbox, pacing, rebuild, repair
from tests.scoring.verifying.tampering import (
    boards,
    drift_of,
    from_index,
    layout_of,
    meta_key,
    standings,
)
from tests.support import stores
from tests.support.client import ids, problem_of
from tests.support.waiting import eventually


def stored_board_of(game):
    return outbox.load_boards([boards(game).get(scope="global").id])[0]


@pytest.mark.parametrize(
    "damage", [lambda rows: rows.delete(), lambda rows: rows.update(member=b"junk")]
)
def test_board_with_a_damaged_standing_is_served_until_it_is_recounted(played, workers, damage):
    before = from_index(played)
    with workers.paused(tasks.keep_up):
        with workers.paused():
            damage(standings(played, "p07", "global"))
            redis.client().delete(meta_key(played))
        meanwhile = from_index(played)
        assert ids(meanwhile) == [each for each in ids(before) if each != "p07"]
        assert meanwhile["rankingVersion"] > before["rankingVersion"]
        assert drift_of(played) == [("global", "standing", False)]
    # The patrol may also note that the index lags, between the recount and its rebuild.
    eventually(lambda: ("global", "standing", True) in drift_of(played))
    after = from_index(played)
    assert (after["entries"], after["playerCount"]) == (before["entries"], 60)


def test_board_that_lost_many_standings_is_refused_and_not_filled_over_and_over(played, workers):
    with (
        workers.paused(),
        stores.as_if_large(),
        mock.patch.object(repair, "PAUSE_FACTOR", 10_000),
        mock.patch.object(rebuild, "_fill", wraps=rebuild._fill) as fill,
    ):
        standings(played).filter(player__external_id__lt="p30").delete()
        redis.client().delete(meta_key(played))
        for _ in range(4):
            repair.repair(stored_board_of(played))
        assert fill.call_count == 2
        assert problem_of(played.read("solo", "top")) == (503, "board_rebuilding")
    assert from_index(played)["playerCount"] == 60


def test_rebuild_that_runs_out_of_memory_frees_what_it_took_and_pauses(played, workers):
    add_all, client = rebuild._add_all, redis.client()

    def add_then_run_out(*arguments):
        count = add_all(*arguments)
        client.config_set("maxmemory", 1)
        return count

    with (
        workers.paused(),
        mock.patch.object(repair, "PAUSE_FACTOR", 10_000),
        mock.patch.object(rebuild, "_add_all", side_effect=add_then_run_out) as added,
    ):
        client.hset(meta_key(played), "dirty", 1)
        keys = stores.index_keys(played)
        for _ in range(3):
            try:
                repair.repair(stored_board_of(played))
            finally:
                client.config_set("maxmemory", 0)
            assert stores.index_keys(played) == keys
        assert added.call_count == 2
    pacing.pause(f"rebuild:{stored_board_of(played).id}", 0)
    assert from_index(played)["playerCount"] == 60


def test_rebuilder_that_lost_its_lease_adds_no_entry(played, workers):
    additions, board, filled = rebuild._additions, stored_board_of(played), []

    def lose_lease(layout, *arguments):
        filled.append(layout)
        leases._own.holding.session.close()
        leases._own.holding.renewed_at = 0
        return additions(layout, *arguments)

    with workers.paused(), mock.patch.object(rebuild, "_additions", lose_lease):
        with pytest.raises(leases.LeaseLost), locks.try_job(locks.Job.REBUILD, board.id):
            rebuild.rebuild(board)
        assert not redis.client().exists(filled[0].members_key)


def test_layout_that_goes_live_during_a_clean_up_is_kept(played, workers):
    with workers.paused():
        keys, live = stores.index_keys(played), layout_of(played)
        with mock.patch.object(health, "live_layout_name", return_value=None):  # Not yet.
            rebuild.remove_unused_layouts(stored_board_of(played))
        assert stores.index_keys(played) == keys
        assert boards(played).get(scope="global").layouts == [live.name.decode()]
