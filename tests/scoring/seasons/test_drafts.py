"""Results are verified and written in parts, and appear all at once."""

import random
from unittest import mock

import pytest
from django.db import connection
from django.utils import timezone

from boards.models import FinalEntry, Player, PlayerResult, Season
from boards.results import export, tied_tiers
from foundation.stores.pooling import own_connection
from moderation.privacy import erasure
from scoring import tasks
from scoring.indexing import board_parts
from scoring.models import FinalizeRequest, ResultsDraft, SortedBlock
from scoring.seasons import drafts, finalize
from scoring.verifying import standings
from tests.moderation.calls import erase, erase_fully
from tests.support.client import body_of
from tests.support.commands import flowrank
from tests.support.moderating import decide
from tests.support.seasons import SEASON, end_season, every_page, start_season, state_of, transition
from tests.support.stores import traces
from tests.support.waiting import eventually

PLAYER_COUNT = 30
TIERS = [{"id": "gold", "toRank": 3}, {"id": "half", "topPercent": 50}]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(board_parts, "ROWS_PER_PART", 7)
    monkeypatch.setattr(drafts, "ENTRIES_PER_BLOCK", 2)
    monkeypatch.setattr(standings, "PLAYERS_PER_BATCH", 7)
    monkeypatch.setattr(export, "MAX_HASHED_IN_PLACE", 0)
    monkeypatch.setattr(export, "ENTRIES_HASHED_AT_ONCE", 7)
    monkeypatch.setattr(tied_tiers, "MAX_RANKS_LOADED", 0)
    monkeypatch.setattr("api.season_steps.WAIT_SECONDS", 0.2)


def play(game, ranking="ordinal", prefix="p"):
    """Returns the season, in review, and each player's score."""
    start_season(game, TIERS, ranking=ranking, scopes=["eu"])
    rng = random.Random(ranking)
    scores = {f"{prefix}{number:02}": rng.randrange(8) for number in range(PLAYER_COUNT)}
    at = "2026-11-01T00:00:00Z"
    events = [game.event(player, score, at, eventId=player) for player, score in scores.items()]
    game.fill([*events, game.event("eu", 4, at, scopeId="eu")])
    end_season(game, until="review")
    return Season.objects.get(mode__game__slug=game.id), scores | {"eu": 4}


def ranked(scores, ranking="ordinal"):
    order = sorted(scores, key=lambda player: (-scores[player], player))
    counted = {"competition": list, "dense": set}.get(ranking)
    if counted is None:
        return list(enumerate(order, 1))
    return [(1 + sum(s > scores[p] for s in counted(scores.values())), p) for p in order]


def results(game, **params):
    entries = every_page(game, f"{SEASON}/results", "entries", **params)
    return [(entry["rank"], entry["playerId"]) for entry in entries]


def tiers_of(order):
    last_rank = order[(len(order) + 1) // 2 - 1][0]
    return {player: "gold" if rank <= 3 else "half" for rank, player in order if rank <= last_rank}


def stored_entries(season):
    return FinalEntry.objects.filter(board__season=season)


@pytest.mark.parametrize("ranking", ["ordinal", "competition", "dense"])
def test_parts_add_up_to_whole_results_and_revisions(game, ranking):
    season, scores = play(game, ranking)
    end_season(game)
    first = before = ranked(scores, ranking)
    for revision, (player, score) in enumerate([("p03", 9), ("p04", None), ("p05", -1)], 2):
        if score is None:
            decide(game, "ban", playerId=player, correctFinal=True)
            del scores[player]
        else:
            decide(game, "correct", eventId=player, score=score, correctFinal=True)
            scores[player] = score
        eventually(lambda number=revision: game.get(f"{SEASON}/results")["revision"] == number)
        after = ranked(scores, ranking)
        assert results(game) == after
        old, new = tiers_of(before), tiers_of(after)
        grants = every_page(game, f"{SEASON}/rewards", "rewards")
        assert {grant["playerId"]: grant["tierId"] for grant in grants} == new
        changes = every_page(game, f"{SEASON}/changes", "changes")
        moved = {each for each in old | new if old.get(each) != new.get(each)}
        assert {change["playerId"] for change in changes} == moved | {player}
        before = after
    assert results(game, revision=1) == first
    # No decision touched this board, so its four revisions share one entry.
    assert results(game, scope="eu") == results(game, scope="eu", revision=2) == [(1, "eu")]
    assert stored_entries(season).filter(board__scope="eu").count() == 1
    assert flowrank("verify", f"{game.id}:solo:S7")[0] == 0


def test_no_snapshot_outlasts_a_part(game, workers):
    """The oldest snapshot and transaction in the database are looked at before each statement."""
    season, scores = play(game)
    oldest = """
        SELECT coalesce(max(greatest(age(backend_xmin), age(backend_xid))), 0), pg_current_xact_id()
        FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
          AND backend_type = 'client backend'
    """
    ages = []

    def watched(original):
        def call(*args, **options):
            ages.append(watcher.execute(oldest).fetchone()[0])
            return original(*args, **options)

        return call

    with (
        workers.paused(),
        own_connection() as watcher,
        mock.patch.object(standings, "one_snapshot", watched(standings.one_snapshot)),
        mock.patch.object(drafts, "_part_of", watched(drafts._part_of)),
        mock.patch.object(export, "_by_index", watched(export._by_index)),
    ):
        watcher.autocommit = True
        body_of(transition(game, "finalized"), 202)
        finalize.finalize(season.id, timezone.now)
    assert results(game) == ranked(scores)
    # Each look uses up a transaction ID, so a snapshot that was kept would age with every part.
    assert len(ages) > 15 and max(ages) < 5


class Killed(BaseException):
    pass


def die_after(season, part_count):
    """Runs the season's request, and returns how many entries that has left."""
    write, parts = drafts.Draft._write, iter(range(part_count))

    def write_or_die(*arguments):
        if next(parts, None) is None:
            connection.close()
            raise Killed
        return write(*arguments)

    with mock.patch.object(drafts.Draft, "_write", write_or_die), pytest.raises(Killed):
        finalize.finalize(season.id, timezone.now)
    return stored_entries(season).count()


def test_workers_that_keep_dying_still_finish_and_show_nothing_before(game, workers):
    season, scores = play(game, "competition")
    with workers.paused():
        body_of(transition(game, "finalized"), 202)
        counts = [die_after(season, 3) for _ in range(4)]
        assert counts == sorted(counts) and counts[1] < counts[-1] < len(scores)
        assert game.call("GET", f"{SEASON}/results").status_code == 409
        assert not PlayerResult.objects.filter(player__game__slug=game.id).exists()
        finalize.finalize(season.id, timezone.now)
        first = results(game)
        assert first == ranked(scores, "competition")
        decide(game, "ban", playerId="p07", correctFinal=True)
        del scores["p07"]
        assert die_after(season, 1) < die_after(season, 1)
        assert results(game) == first
        assert [each["revision"] for each in exported_results(game, first[0][1])] == [1]
        finalize.finalize(season.id, timezone.now)
    assert results(game) == ranked(scores, "competition")
    assert not SortedBlock.objects.filter(board__season=season).exists()


def exported_results(game, player):
    return game.get(f"players/{player}/export")["finalResults"]


def test_draft_is_begun_again_after_a_decision(game, workers):
    season, scores = play(game)
    with workers.paused():
        body_of(transition(game, "finalized"), 202)
        die_after(season, 8)
        decide(game, "correct", eventId="p05", score=99, correctFinal=True)
        finalize.finalize(season.id, timezone.now)
        assert results(game) == ranked(scores | {"p05": 99})
        decide(game, "correct", eventId="p06", score=-1, correctFinal=True)
        die_after(season, 2)
        decide(game, "correct", eventId="p07", score=100, correctFinal=True)
        finalize.finalize(season.id, timezone.now)
    assert results(game) == ranked(scores | {"p05": 99, "p06": -1, "p07": 100})


def test_finalization_that_keeps_failing_holds_no_erasure_open(game, workers, monkeypatch):
    monkeypatch.setattr("api.players.ERASURE_WAIT_SECONDS", 0.3)
    season, _ = play(game, prefix=f"{game.id}-mark")
    with workers.paused(tasks.finalize):
        with workers.paused(tasks.shrink_seasons):
            body_of(transition(game, "finalized"), 202)
            die_after(season, 7)
            assert erase(game, f"{game.id}-mark09") == {"finished": False}
            eventually(lambda: ResultsDraft.objects.get(season=season).change_count is None)
            die_after(season, 7)
            erase_fully(game, f"{game.id}-mark09")
            assert traces(f"{game.id}-mark09") == []
        die_after(season, 1)
        erase_fully(game, f"{game.id}-mark10")  # This time no worker comes back to the draft.
    eventually(lambda: state_of(game) == "finalized")
    assert len(results(game)) == PLAYER_COUNT + 1


def test_draft_that_is_published_during_an_erasure_leaves_a_revision_nothing_to_copy(game, workers):
    start_season(game)
    game.submit("ava", 1, country="DE", metadata={"replay": "hers"})
    game.fill([game.event(f"p{score}", score) for score in range(2, 10)])
    end_season(game, until="review")
    season = Season.objects.get(mode__game__slug=game.id)
    scrub, left = erasure._scrub_standings, []

    def publish_and_scrub(*arguments):
        finalize.finalize(season.id, timezone.now)
        is_done = scrub(*arguments)
        left.extend(stored_entries(season).values_list("country", "metadata"))
        return is_done

    with workers.paused(), mock.patch.object(erasure, "_scrub_standings", publish_and_scrub):
        body_of(transition(game, "finalized"), 202)
        die_after(season, 3)  # Her standing is now in a sorted block.
        ava = Player.objects.get(game__slug=game.id, external_id="ava")
        with mock.patch.object(erasure, "finish", return_value=True):
            erase(game, "ava")
        erasure.finish(ava.id, timezone.now())
    assert set(left) == {(None, None)}


def test_withdrawn_draft_is_removed_and_an_erasure_waits_for_that(game, workers, monkeypatch):
    monkeypatch.setattr("api.players.ERASURE_WAIT_SECONDS", 0.3)
    season, _ = play(game, prefix=f"{game.id}-mark")
    with workers.paused(tasks.finalize, tasks.shrink_seasons):
        body_of(transition(game, "finalized"), 202)
        assert die_after(season, 7) > 1
        FinalizeRequest.objects.filter(season=season).delete()
        assert erase(game, f"{game.id}-mark09") == {"finished": False}
    erase_fully(game, f"{game.id}-mark09")
    assert traces(f"{game.id}-mark09") == []
    assert not stored_entries(season).exists()
    assert not SortedBlock.objects.filter(board__season=season).exists()
    assert not ResultsDraft.objects.filter(season=season).exists()
