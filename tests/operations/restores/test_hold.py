"""What waits during the hold that follows a restore, and what goes on."""

import pytest

from boards import restores, wakeups
from boards.models import AuditEntry, Season
from scoring import tasks
from scoring.leagues import rollover
from tests.support.client import ANONYMOUS, body_of, ids, problem_of
from tests.support.commands import flowrank, printed_by
from tests.support.interruptions import ago, on_hold
from tests.support.live import TRANSPORTS, Feed
from tests.support.receiver import receiving
from tests.support.seasons import SEASON, end_season, revise, start_season, state_of, transition
from tests.support.waiting import eventually

GOLD = [{"id": "gold", "toRank": 1}]


def recorded(game):
    return Season.objects.get(mode__game__slug=game.id, slug="S7").state


def run_the_season_tasks():
    for task in (tasks.step_seasons, tasks.review_seasons, tasks.move_leagues):
        task()
    tasks.finalize(wakeups.SMALL_SEASONS)
    tasks.send_webhooks()


def test_overdue_season_waits_for_the_resent_events_and_then_pays_their_winner(game):
    schedule = {"every": "manual", "finalize": "auto", "rewards": GOLD}
    game.mode(schedules=[schedule], lateWindowSeconds=1, reviewWindowSeconds=0)
    with receiving() as receiver, on_hold(game, since=ago(days=3)):
        receiver.subscribe(game)
        game.put(SEASON, {"startsAt": ago(days=4).isoformat(), "endsAt": ago(days=2).isoformat()})
        game.submit("early", 1, ago(days=3.5))
        body_of(game.call("POST", "webhooks/main/test"), 200, 202)
        run_the_season_tasks()
        assert (recorded(game), state_of(game), receiver.received) == ("scheduled", "closed", [])
        assert game.submit("resent", 2, ago(days=2.5))["seasonIds"] == ["S7"]

        assert printed_by("resume").strip() == restores.RESUMED
        [granted] = receiver.wait_for(1, "rewards.granted")
        [restated] = receiver.wait_for(1, "rewards.restated")
    whole = {"gameId": game.id, "modeId": "solo", "seasonId": "S7", "revision": 1, "grantCount": 1}
    assert restated.data == whole
    assert [grant["playerId"] for grant in granted.data["grants"]] == ["resent"]
    actions = AuditEntry.objects.filter(game__slug=game.id, action__startswith="restore.")
    assert sorted(actions.values_list("action", flat=True)) == ["restore.hold", "restore.resume"]


def test_first_revision_after_a_restore_lists_every_grant_and_not_only_the_changes(game):
    start_season(game, GOLD)
    game.submit("ava", 1)
    end_season(game)
    with receiving() as receiver, on_hold(game, since=ago(minutes=1)):
        receiver.subscribe(game)
        printed_by("resume")
        revise(game)
        [restated] = receiver.wait_for(1, "rewards.restated")
        [granted] = receiver.wait_for(1, "rewards.granted")
    assert (restated.data["revision"], restated.data["grantCount"]) == (2, 1)
    assert [grant["playerId"] for grant in granted.data["grants"]] == ["ava"]


def test_no_league_rolls_over(game, monkeypatch):
    moved = []
    with on_hold(game, since=ago(hours=1)):
        monkeypatch.setattr(rollover, "move_due_leagues", moved.append)
        tasks.move_leagues()
        assert not moved
    eventually(lambda: tasks.move_leagues() or moved)


def test_nobody_can_step_revise_or_prune_by_hand(game, tmp_path):
    start_season(game)
    game.submit("ava", 1)
    end_season(game)
    with on_hold(game, since=ago(minutes=1)):
        revising = game.call("POST", f"{SEASON}/revisions", {"reason": "a test"})
        for answer in (transition(game, "archived"), revising):
            assert problem_of(answer) == (409, "state_conflict")
            assert "flowrank resume" in answer.json()["detail"]
        status, output = flowrank("prune", "--before", "2020-01-01", "--export", str(tmp_path))
        assert status == 1 and "Nothing is pruned during the hold" in output


def test_only_keys_read(game):
    game.mode(public=True)
    game.submit("ava", 1)
    token, board = game.token("ava"), f"/v1/boards/{game.id}:solo"
    with on_hold(game, since=ago(minutes=1)):
        for path, credentials in [
            (f"{board}/top", [ANONYMOUS, token]),
            (f"{board}/live", [ANONYMOUS, token]),
            (f"{board}/players/ava/rank", [ANONYMOUS, token]),
            ("modes/solo/seasons/all-time", [ANONYMOUS, token]),
            ("players/ava/rewards", [token]),
        ]:
            for by in credentials:
                answer = game.call("GET", path, by=by)
                assert problem_of(answer) == (503, "restoring"), path
                assert answer.headers["retry-after"] == "5"
        for page in ("/", f"/boards/{game.id}:solo"):
            assert game.call("GET", page, by=ANONYMOUS).status_code == 503
        assert ids(game.top()) == ["ava"]
        assert "flowrank resume" in game.get("/readyz")["detail"]
        printed_by("resume")
        eventually(lambda: game.read("solo", "top", by=ANONYMOUS).status_code == 200)
        assert ids(game.top(by=token)) == ["ava"]
        assert game.get("/readyz")["status"] == "ready"


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_feeds_without_a_key_are_ended(game, transport):
    game.mode(public=True)
    game.submit("ava", 1)
    feeds = [Feed(game, transport, by=by, top=3) for by in (ANONYMOUS, game.token("ava"))]
    with on_hold(game, since=ago(minutes=1)):
        game.submit("ben", 2)
        for feed in feeds:
            *shown, last = iter(feed.next, None)
            assert last["code"] == "restoring"
            assert "ben" not in str(shown)


def test_undated_event_is_refused_only_where_a_season_has_turned(game):
    game.mode("daily", schedules=[{"every": "all-time"}, {"every": "day"}])
    game.mode("solo")
    in_the_backup = game.event("ava", 1, modeId="daily")
    game.show(in_the_backup)
    with on_hold(game, since=ago(days=1)):
        undated = game.event("ben", 2, modeId="daily")
        assert problem_of(game.post(undated)) == (422, "achieved_at_required", "achievedAt")
        filled_in = undated | {"achievedAt": ago().isoformat(), "autoDated": True}
        assert problem_of(game.post(filled_in))[1] == "achieved_at_required"
        assert body_of(game.post(in_the_backup), 202)["duplicate"]
        body_of(game.post(undated | {"achievedAt": ago(hours=23).isoformat()}), 202)
        body_of(game.post(game.event("ben", 2)), 202)
    body_of(game.post(game.event("cy", 3, modeId="daily")), 202)


def test_manual_season_gets_back_the_end_that_it_was_given_after_the_backup(game):
    start_season(game)
    dates = {"startsAt": "2026-10-01T00:00:00Z"}
    game.submit("ava", 1, ago(minutes=50))
    with on_hold(game, since=ago(hours=1)):
        too_soon = game.call("PUT", SEASON, dates | {"endsAt": ago(minutes=55).isoformat()})
        assert problem_of(too_soon) == (409, "state_conflict", "endsAt")
        turn = ago(minutes=30).isoformat()
        game.put(SEASON, dates | {"endsAt": turn})
        game.put("modes/solo/seasons/S8", {"startsAt": turn})
        assert game.submit("ben", 2, ago(minutes=40))["seasonIds"] == ["S7"]
        assert game.submit("cy", 3, ago(minutes=20))["seasonIds"] == ["S8"]


def test_holding_and_resuming_are_safe_to_repeat(game):
    since = ago(hours=2)
    with on_hold(game, since):
        printed_by("hold")
        assert restores.present_hold().starts_at == since
        printed_by("resume")
        assert "No hold is on" in printed_by("resume")
