"""A decision after the rollover runs it again for that group."""

from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from boards import audit, restores
from boards.models import GroupResult, RolloverRerun
from scoring import tasks
from scoring.leagues import rerun, rollover
from tests.scoring.history.conftest import prune  # noqa: F401
from tests.scoring.leagues.playing import (
    TIERS,
    WEEKS,
    groups,
    league,
    manual_league,
    next_tiers,
    place,
    send,
    slug,
    start_next,
    week,
)
from tests.support.client import body_of
from tests.support.moderating import decide, undo
from tests.support.seasons import SEASON, end_season, state_of
from tests.support.waiting import eventually

DURING = "2026-10-02T00:00:00Z"


def promoted(game, players="abcd", season="S7"):
    """Once no rerun is owed."""
    next_tiers(game, players[0], season)
    eventually(lambda: not RolloverRerun.objects.filter(season__mode__game__slug=game.id).exists())
    tiers = zip(players, next_tiers(game, players, season), strict=True)
    return "".join(player for player, tier in tiers if tier != "bronze")


def play(game, until="closed", **results):
    """The ID of each event is its player's."""
    results = results or {"a": 90, "b": 8, "c": 7, "d": 6}
    game.batch([game.event(p, score, DURING, eventId=p) for p, score in results.items()])
    end_season(game, until=until)


@pytest.mark.parametrize(
    ("action", "subject", "winner"),
    [
        ("invalidate", {"eventId": "a"}, "b"),
        ("correct", {"eventId": "d", "score": 91}, "d"),
        ("ban", {"playerId": "a"}, "b"),
    ],
)
def test_decision_moves_the_rightful_player_and_its_undo_moves_them_back(
    game, action, subject, winner
):
    manual_league(game)
    play(game)
    assert promoted(game) == "a"
    for _ in range(2):
        decision = decide(game, action, **subject)
        assert promoted(game) == winner
    entries = game.get("audit", action="season.rollover_rerun")["entries"]
    assert sorted((each["playerId"], each["details"]["nextTier"]) for each in entries) == [
        ("a", "bronze"),
        (winner, "silver"),
    ]
    undo(game, decision)
    assert promoted(game) == "a"


def test_bulk_decision_reruns_every_group_that_it_touches(game, monkeypatch):
    monkeypatch.setattr(rerun, "PLAYERS_AT_ONCE", 2)
    manual_league(game, groupSize=2)
    for player in "abcd":
        cheats = player in "ac"
        game.show(game.event(player, 9 if cheats else 1, producerId="bad" if cheats else "good"))
    end_season(game, until="closed")
    assert promoted(game) == "ac"
    sender = {"producerId": "bad", "since": DURING, "until": "2100-01-01T00:00:00Z"}
    asked = {"action": "invalidate", "reason": "Forged"} | sender
    body_of(game.call("POST", "bulk-decisions", asked), 201, 202)
    eventually(lambda: promoted(game) == "bd")


def test_approval_counts_an_event_that_was_held_at_the_rollover(game):
    manual_league(game, {"checks": {"maxScore": 50}})
    play(game)
    assert promoted(game) == "b"
    decision = decide(game, "approve", eventId="a")
    assert promoted(game) == "a"
    undo(game, decision)
    assert promoted(game) == "b"


def test_verdict_after_the_rollover_counts_an_event_that_came_in_time(game):
    manual_league(game, {"verification": "external"})
    game.batch([game.event(p, score, eventId=p) for p, score in [("a", 9), ("b", 8)]])
    body_of(game.call("POST", "events/b/verdict", {"valid": True}))
    end_season(game, until="closed")
    assert promoted(game, "ab") == "b"
    body_of(game.call("POST", "events/a/verdict", {"valid": True}))
    eventually(lambda: promoted(game, "ab") == "a")


def test_ban_that_runs_out_gives_the_promotion_back(game):
    with week(1):
        game.mode(schedules=league())
        send(game, a=2, b=1)
        with week(2, "00:01:00"):
            assert promoted(game, "ab", slug(1)) == "a"
            decide(game, "ban", playerId="a", until=f"{WEEKS[2]}T00:10:00Z")
            assert promoted(game, "ab", slug(1)) == "b"
            with week(2, "00:11:00"):
                eventually(lambda: promoted(game, "ab", slug(1)) == "a")


def test_rerun_leaves_late_scores_out_and_keeps_the_rules_of_its_time(game):
    manual_league(game)
    play(game)
    assert promoted(game) == "a"
    for player, score in [("a", 100), ("c", 99)]:
        game.submit(player, score, DURING)
    game.mode(schedules=league("manual", promote=3))
    decide(game, "invalidate", eventId="a")  # Their standing stays, by the late score.
    assert promoted(game) == "b"


def test_erasure_moves_nobody_then_or_in_a_later_rerun(game):
    manual_league(game)
    play(game)
    assert promoted(game) == "a"
    body_of(game.call("DELETE", "players/a"), 200, 202)
    undo(game, decide(game, "invalidate", eventId="d"))
    assert promoted(game, "bcd") == ""


@pytest.mark.parametrize("stored", [True, False], ids=["stored", "as release 0.1.0 left it"])
def test_final_season_is_rerun_only_by_a_decision_that_corrects_it(game, stored):
    manual_league(game)
    play(game, until="archived")
    assert promoted(game) == "a"
    if not stored:
        GroupResult.objects.filter(board__season__mode__game__slug=game.id).delete()
    decide(game, "invalidate", eventId="b")
    decide(game, "ban", playerId="a")
    assert promoted(game) == "a"
    decision = decide(game, "ban", playerId="a", correctFinal=True)
    assert promoted(game) == "b"
    eventually(lambda: len(game.get(f"{SEASON}/revisions")["revisions"]) == 2)
    undo(game, decision, correctFinal=True)
    assert promoted(game) == "a"


def test_seated_player_keeps_the_seat_and_the_difference_joins_their_next_move(game):
    with week(1):
        game.mode(schedules=league(tiers=[*TIERS, "master"]))
        game.batch([game.event(p, 9 - n, eventId=p) for n, p in enumerate("abcd")])
        with week(2, "00:01:00"):
            send(game, a=1, b=2, c=1)
            seats = {"a": "silver-1", "b": "bronze-1", "c": "bronze-1"}
            assert groups(game, "abc") == seats
            decision = decide(game, "invalidate", eventId="a")
            assert promoted(game, season=slug(1)) == "b"
            assert groups(game, "abc") == seats
            with week(3, "00:01:00"):  # Both win their groups.
                assert next_tiers(game, "abc", slug(2)) == ["silver", "gold", "bronze"]
                eventually(lambda: state_of(game, f"modes/solo/seasons/{slug(1)}") == "finalized")
                undo(game, decision, correctFinal=True)
                assert promoted(game, season=slug(1)) == "a"
                assert [place(game, player)["tier"] for player in "ab"] == ["gold", "silver"]


def test_player_who_is_not_seated_yet_joins_the_corrected_tier(game):
    manual_league(game)
    play(game)
    assert promoted(game) == "a"
    start_next(game)
    decide(game, "invalidate", eventId="a")
    assert promoted(game) == "b"
    send(game, a=1, b=1)
    assert groups(game, "ab", "S8") == {"a": "bronze-1", "b": "silver-1"}


def test_decision_that_commits_during_the_rollover_is_not_missed(game, workers):
    manual_league(game)
    move = rollover._promote_and_relegate

    def after_a_decision(rulebook, *arguments):
        if rulebook.game == game.id:
            decide(game, "invalidate", eventId="a")
        move(rulebook, *arguments)

    with mock.patch.object(rollover, "_promote_and_relegate", after_a_decision):
        play(game)
        assert promoted(game) == "b"


def test_rerun_that_is_owed_outlasts_the_workers_and_goes_with_its_mode(game, workers):
    manual_league(game)
    play(game)
    assert promoted(game) == "a"
    with workers.paused(tasks.move_leagues):
        decide(game, "ban", playerId="a")
        assert next_tiers(game, "ab", "S7") == ["silver", "bronze"]
    assert promoted(game) == "b"
    results = GroupResult.objects.filter(board__season__mode__game__slug=game.id)
    (board_id,) = results.values_list("pk", flat=True)
    with workers.paused(tasks.move_leagues):
        decide(game, "unban", playerId="a")
        body_of(game.call("DELETE", "modes/solo", confirm="solo"))
    eventually(lambda: not GroupResult.objects.filter(pk=board_id).exists())


def test_score_that_is_resent_after_a_restore_is_in_time(game):
    manual_league(game)
    end = datetime.now(UTC) + timedelta(seconds=1)
    game.put(SEASON, {"startsAt": DURING, "endsAt": end.isoformat()})
    hold = restores.begin_hold(audit.COMMAND_LINE, end - timedelta(seconds=1))
    try:
        game.submit("b", 8, DURING)
        eventually(lambda: datetime.now(UTC) > end)
        game.submit("a", 9, DURING)
    finally:
        restores.resume(audit.COMMAND_LINE, hold.id)
    try:
        game.submit("c", 99, DURING, eventId="late")
        assert promoted(game, "abc") == "a"
        undo(game, decide(game, "ban", playerId="a"))
        assert promoted(game, "abc") == "a"
    finally:
        hold.delete()  # It would extend the late windows of later tests.


def test_restore_of_a_finished_rollover_makes_no_late_score_timely(game):
    manual_league(game)
    play(game)
    assert promoted(game) == "a"
    hold = restores.begin_hold(audit.COMMAND_LINE, datetime.fromisoformat(DURING))
    try:
        game.submit("c", 99, DURING)
        restores.resume(audit.COMMAND_LINE, hold.id)
        assert promoted(game) == "a"
    finally:
        hold.delete()


@pytest.mark.long
def test_late_score_stays_late_after_a_prune(game, prune, no_patrol):  # noqa: F811
    manual_league(game, {"policy": "cumulative"})
    play(game)
    game.submit("c", 500, DURING)
    assert promoted(game) == "a"
    prune("--unarchived")
    undo(game, decide(game, "ban", playerId="c"))
    assert promoted(game) == "a"
