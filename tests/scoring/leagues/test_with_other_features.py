"""Leagues beside shards, shared ranks, pruning, imports and deletion."""

from unittest import mock

import pytest

from boards.models import Board, Player, Season, Standing
from foundation.stores.postgres import in_one_round_trip
from moderation.privacy import erasure
from scoring import deletion, tasks
from scoring.models import ModePurge
from tests.scoring.history.conftest import prune  # noqa: F401
from tests.scoring.importing.conftest import import_file  # noqa: F401
from tests.scoring.leagues.playing import (
    WEEKS,
    groups,
    league,
    manual_league,
    next_tiers,
    place,
    slug,
    week,
)
from tests.scoring.verifying.conftest import drift_forgotten  # noqa: F401
from tests.support import stores
from tests.support.client import body_of, ids, scores
from tests.support.commands import flowrank
from tests.support.moderating import decide, undo
from tests.support.seasons import SEASON, end_season
from tests.support.waiting import eventually


def assert_sound(game, season="S7"):
    status, output = flowrank("verify", f"{game.id}:solo:{season}")
    assert status == 0, output


@pytest.mark.parametrize(
    ("rules", "ranks"),
    [
        ({"ranking": "competition", "shards": 2}, [1, 1, 3]),
        (
            {"ranking": "dense", "decimals": 2, "tiebreaks": [{"name": "time", "order": "asc"}]},
            [1, 1, 2],
        ),
    ],
)
def test_tie_shares_a_rank_and_a_reward_in_its_group_but_one_goes_up(game, rules, ranks):
    rewards = [{"id": "winner", "scope": "league", "toRank": 1}]
    more = {"tiebreaks": [3]} if "tiebreaks" in rules else {}
    with stores.every_scope_split():
        manual_league(game, rules, rewards=rewards, groupSize=3)
        game.fill([game.event(*each, **more) for each in zip("abcd", [5, 5, 1, 9], strict=True)])
        assert [each["rank"] for each in game.top("solo:S7:league:a")["entries"]] == ranks
        end_season(game)
    assert next_tiers(game, "abcd", "S7") == ["silver", "bronze", "bronze", "silver"]
    final = game.get(f"{SEASON}/results", scope="league-bronze-1")
    assert [each["rank"] for each in final["entries"]] == ranks
    assert [each["playerId"] for each in game.get(f"{SEASON}/rewards")["rewards"]] == list("abd")
    assert_sound(game)


@pytest.mark.long
def test_pruned_scores_keep_their_seats_and_decide_the_rollover(game, workers, prune, no_patrol):  # noqa: F811
    manual_league(game, {"policy": "cumulative"})
    game.fill([game.event("a", 5), game.event("b", 3)])
    prune("--unarchived")
    undo(game, decide(game, "ban", playerId="a"))
    game.submit("b", 1)
    with workers.paused(tasks.move_leagues):
        end_season(game, until="closed")
        for player, score in [("a", 1), ("b", 50)]:
            game.submit(player, score, "2026-10-02T00:00:00Z")
    assert next_tiers(game, "ab", "S7") == ["silver", "bronze"]
    assert scores(game.top("solo:S7:league:a")) == [("b", 54), ("a", 6)]
    assert_sound(game)


@pytest.mark.long
def test_import_seats_players_in_a_running_season_and_not_in_a_past_one(game, import_file):  # noqa: F811
    rows = [("a", 1, 1), ("b", 2, 1), ("a", 4, 3), ("b", 3, 3)]
    lines = [f"{player},{score},{WEEKS[number]}T09:00:00Z" for player, score, number in rows]
    with week(3):
        game.mode(schedules=league())
        imported = import_file("\n".join(["playerId,score,achievedAt", *lines]), "--backfill")
        assert imported.counts == (4, 0, 0)
        assert groups(game, "ab") == {"a": "bronze-1", "b": "bronze-1"}
        assert ids(game.top(f"solo:{slug(1)}")) == ["b", "a"]
        assert place(game, "a", slug(1))["boardId"] is None
        assert_sound(game, slug(1))
        with week(4):
            assert next_tiers(game, "ab", slug(3)) == ["silver", "bronze"]


def test_erasure_and_deletion_spend_nothing_on_each_group(game):
    manual_league(game)
    game.submit("a", 1)
    season = Season.objects.get(mode__game__slug=game.id)
    Board.objects.bulk_create(
        Board(season=season, scope=f"league-gold-{n}", kind="group", has_index=False)
        for n in range(1, 501)
    )
    player = Player.objects.get(game__slug=game.id).id
    for name in ("drop_outbox_records", "split_boards"):
        statement, named = erasure.sql.call(name, player=player, version=0, drops=True)
        no_scans = (b"SELECT set_config('enable_seqscan', 'off', true)", {})
        _, ((plan,),) = in_one_round_trip(no_scans, (b"EXPLAIN (FORMAT JSON) " + statement, named))
        assert "boards_with_an_index" in str(plan)
    board_ids = set(Board.objects.filter(season=season).values_list("id", flat=True))
    with mock.patch.object(deletion, "_remove_index", wraps=deletion._remove_index) as removing:
        body_of(game.call("DELETE", "modes/solo", confirm="solo"))
        eventually(lambda: not ModePurge.objects.exists())
    assert len(board_ids & {call.args[0] for call in removing.call_args_list}) == 1
    assert not Standing.objects.filter(player_id=player).exists()
