"""Groups, tiers and the rollover."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from boards.live.hub import hub
from boards.models import Mode, Placement, Standing, TierMove
from scoring import tasks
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
from tests.support.client import ANONYMOUS, body_of, ids, in_path, problem_of, scores
from tests.support.clock import clock_at
from tests.support.live import Feed
from tests.support.moderating import decide
from tests.support.seasons import SEASON, end_season, every_page
from tests.support.waiting import eventually


def command(*arguments):
    call_command(*arguments, stdout=StringIO(), stderr=StringIO())


def test_players_who_join_at_once_fill_groups_with_nobody_in_two(game):
    manual_league(game, groupSize=50)
    events = [game.event(f"p{n % 120}", n) for n in range(240)]
    with ThreadPoolExecutor(8) as senders:
        list(senders.map(game.batch, (events[start::24] for start in range(24))))
    eventually(lambda: game.top()["playerCount"] == 120)
    members = [ids(game.top(f"solo:S7:league-bronze-{n}", limit=100)) for n in (1, 2, 3, 4)]
    assert list(map(len, members)) == [50, 50, 20, 0]
    assert len({player for group in members for player in group}) == 120


def test_own_group_is_found_without_its_id(game):
    manual_league(game, {"public": True}, groupSize=2)
    game.fill([game.event(player, n) for n, player in enumerate(["ava", "ben", "a:b/c"])])
    mine, token = "solo:current:league", game.token("ava")
    assert game.top(mine, by=token)["boardId"] == f"{game.id}:solo:S7:league-bronze-1"
    assert game.rank("ava", mine, by=token)["entry"]["rank"] == 2
    assert ids(game.around("ava", mine, by=token)) == ["ben", "ava"]
    assert ids(game.top(f"{mine}:{in_path('a:b/c')}")) == ["a:b/c"]
    assert game.top(mine, by=game.token("newcomer"))["entries"] == []
    assert problem_of(game.read(f"{mine}:ben", "top", by=token)) == (403, "forbidden")
    assert problem_of(game.read(f"{mine}:ben", "top", by=ANONYMOUS)) == (401, "unauthenticated")
    assert problem_of(game.read(mine, "top")) == (400, "invalid_request", "boardId")
    assert problem_of(game.read("solo:S7:league-tin-1", "top")) == (404, "board_not_found")
    group = game.submit("ava", 7)["standings"][-1]
    assert (group["boardId"][-8:], group["rank"], group["previousScore"]) == ("bronze-1", 1, 0)


def test_own_group_in_a_season_of_another_schedule_says_what_to_name(game):
    game.mode(schedules=[{"every": "all-time"}, *league()])
    response = game.read("solo:current:league:ava", "top")
    assert problem_of(response) == (404, "board_not_found")
    assert "all-time has no league" in response.text


def test_page_of_a_group_leads_to_the_global_boards_of_other_seasons(game):
    game.mode(schedules=[*league(), {"every": "all-time"}], public=True)
    game.submit("ava", 1)
    page = game.call("GET", f"/boards/{game.id}:solo:current:league-bronze-1", by=ANONYMOUS).text
    assert "bronze, group 1" in page
    assert f'href="./{game.id}:solo:all-time"' in page


def test_feeds_of_own_group_follow_each_player_into_theirs(game):
    manual_league(game, groupSize=2)
    game.submit("ava", 1)
    with (
        closing(Feed(game, "websocket", "solo:current:league", by=game.token("ava"))) as ava,
        closing(Feed(game, "sse", "solo:current:league", by=game.token("cai"))) as cai,
    ):
        assert (scores(ava.next()), scores(cai.next())) == ([("ava", 1)], [])
        send(game, ben=2, cai=3)
        assert scores(ava.change()) == [("ben", 2), ("ava", 1)]
        assert scores(cai.change()) == [("cai", 3)]


def test_feeds_of_one_group_share_a_watch_and_part_at_the_next_season(game):
    def watched():
        boards = (str(each.board) for each in list(hub._broadcasters))
        return sorted(each.split(":", 2)[2] for each in boards if each.startswith(f"{game.id}:"))

    with week(1), ExitStack() as feeds:
        game.mode(schedules=league())
        game.submit("ava", 2)
        ava, ben, cai = (
            feeds.enter_context(closing(Feed(game, "sse", f"solo:current:league:{player}")))
            for player in ("ava", "ben", "cai")
        )
        eventually(lambda: watched() == [f"{slug(1)}:league", f"{slug(1)}:league-bronze-1"])
        send(game, ben=1, cai=0)
        eventually(lambda: watched() == [f"{slug(1)}:league-bronze-1"])
        with week(2):
            send(game, ava=5, ben=6)
            for feed, shown in [(ava, [("ava", 5)]), (ben, [("ben", 6)]), (cai, [])]:
                feed.until(
                    lambda message, shown=shown: (
                        (message["type"], message["seasonId"]) == ("snapshot", slug(2))
                        and scores(message) == shown
                    )
                )
    eventually(lambda: watched() == [])


def test_top_goes_up_bottom_goes_down_and_a_skipped_season_changes_nothing(game):
    with week(1):
        game.mode(schedules=league(promote=2))
        send(game, a=4, b=3, c=2, d=1, e=4, f=4, g=4, h=4, i=1)  # e to h tie, and i is alone.
        assert place(game, "a")["nextTier"] is None
        with week(2):
            send(game, a=1, b=2, e=3, f=4, c=1, g=1)
            assert groups(game, "abefcg") == dict.fromkeys("abef", "silver-1") | dict.fromkeys(
                "cg", "bronze-1"
            )
            with week(3):
                assert next_tiers(game, "abef", slug(2)) == ["bronze", "silver", "gold", "gold"]
                assert place(game, "i")["tier"] == "silver"
                send(game, i=1, a=1, f=1)
                assert groups(game, "iaf") == {"i": "silver-1", "a": "bronze-1", "f": "gold-1"}
                with week(4):
                    assert next_tiers(game, "f", slug(3)) == ["gold"]
                    moves = game.get("players/a/export")["leagueMoves"]
                    assert [each["tier"] for each in moves][:2] == ["silver", "bronze"]


def test_workers_that_miss_two_rollovers_move_players_as_if_on_time(game, workers):
    with week(1):
        game.mode(schedules=league(), policy="cumulative")
        with workers.paused():
            send(game, a=2, b=1)
            with week(2, "00:10:00"):
                late = f"{WEEKS[1]}T12:00:00Z"
                game.batch([game.event("b", 50, late), game.event("c", 99, late)])
                send(game, a=1, b=1)
            third = week(3)
            third.__enter__()
            send(game, a=1, b=1, c=1)
        try:
            assert groups(game, "abc") == {"a": "gold-1", "b": "silver-1", "c": "bronze-1"}
            assert groups(game, "ab", slug(2)) == {"a": "silver-1", "b": "bronze-1"}
            assert ids(game.top(f"solo:{slug(1)}:league:a")) == ["c", "b", "a"]
        finally:
            third.__exit__(None, None, None)


def test_score_dated_just_after_the_end_waits_for_its_tier(game):
    with clock_at("2026-06-07T23:58:00Z"):
        game.mode(schedules=league())
        game.submit("a", 1, f"{WEEKS[2]}T00:00:01Z")
        game.submit("a", 1)
        assert place(game, "a", slug(2))["boardId"] is None
        with week(2):
            assert groups(game, "a") == {"a": "silver-1"}


def test_ban_keeps_the_seat_and_changes_who_moves(game):
    manual_league(game)
    game.fill([game.event(player, 9 - n) for n, player in enumerate("abcd")])
    decide(game, "ban", playerId="a")
    body_of(game.call("DELETE", "players/d"), 200, 202)
    game.submit("e", 1)
    assert ids(game.top("solo:S7:league:a")) == ["b", "c"]
    end_season(game, until="closed")
    assert next_tiers(game, "abc", "S7") == ["bronze", "silver", "bronze"]
    decide(game, "unban", playerId="a")
    decide(game, "ban", playerId="b")
    assert ids(game.top("solo:S7:league:a")) == ["a", "c"]
    eventually(lambda: next_tiers(game, "abc", "S7") == ["silver", "bronze", "bronze"])


def test_corrected_score_is_late_only_if_the_original_was(game, workers):
    with week(1):
        game.mode(schedules=league())
        on_time = game.event("a", 90)
        game.show(on_time)
        game.submit("b", 5)
        with workers.paused(tasks.move_leagues), week(2, "00:01:00"):
            late = game.event("b", 70, f"{WEEKS[1]}T12:00:00Z")
            game.show(late)
            game.submit("a", 1, f"{WEEKS[1]}T12:00:00Z")
            decide(game, "correct", eventId=on_time["eventId"], score=9)
            decide(game, "correct", eventId=late["eventId"], score=60)
        with week(2, "00:02:00"):
            assert next_tiers(game, "ab", slug(1)) == ["silver", "bronze"]
            assert scores(game.top(f"solo:{slug(1)}:league:a")) == [("b", 60), ("a", 9)]


def test_ban_that_ran_out_before_the_end_costs_no_promotion(game, workers):
    with week(1):
        game.mode(schedules=league())
        game.submit("a", 2)
        game.submit("b", 1)
        decide(game, "ban", playerId="a", until=f"{WEEKS[1]}T12:00:00Z")
        with workers.paused(tasks.end_bans), week(2, "00:01:00"):
            assert next_tiers(game, "ab", slug(1)) == ["silver", "bronze"]


def test_repair_puts_a_player_back_in_the_stored_group(game, no_patrol):
    manual_league(game, groupSize=2)
    game.fill([game.event(player, n) for n, player in enumerate("abc")])
    command("verify", f"{game.id}:solo:S7")
    own = Standing.objects.filter(player__game__slug=game.id, player__external_id="a")
    own.filter(board__scope="league-bronze-1").delete()
    with pytest.raises(CommandError, match="Drift"):
        command("verify", f"{game.id}:solo:S7")
    command("rebuild", f"{game.id}:solo:S7", "--from-events")
    command("verify", f"{game.id}:solo:S7")
    assert ids(game.top("solo:S7:league:a")) == ["b", "a"]


def test_season_is_not_final_until_everyone_is_seated(game, workers):
    manual_league(game)
    game.submit("a", 1)
    with workers.paused(tasks.move_leagues):
        end_season(game, until="closed")
        following = "modes/solo/seasons/S8"
        start_next(game)
        game.submit("a", 1)
        assert place(game, "a", "S8") == {
            "seasonId": "S8",
            "tier": None,
            "boardId": None,
            "nextTier": None,
        }
        for step in ("closed", "review"):
            body_of(game.call("POST", f"{following}/transitions", {"to": step}))
        body_of(game.call("POST", f"{following}/transitions", {"to": "finalized"}), 202)
    eventually(lambda: game.get(following)["state"] == "finalized")
    assert ids(game.get(f"{following}/results", scope="league-silver-1")) == ["a"]
    mode_id = Mode.objects.get(game__slug=game.id).id
    game.call("DELETE", "modes/solo", confirm="solo")
    eventually(lambda: not TierMove.objects.filter(mode_id=mode_id).exists())
    assert not Placement.objects.filter(player__game__slug=game.id).exists()


@pytest.mark.parametrize(
    ("schedules", "field"),
    [
        (league("all-time"), "league"),
        (league() + league("day"), "league"),
        (league(tiers=["a-b"]), "league.tiers"),
        (league(tiers=["a", "a"]), "league.tiers"),
        (league(promote=4), "league.relegate"),
        (league(promote=0), "league.promote"),
        (league(rewards=[{"id": "x", "toRank": 1, "scope": "league-tin"}]), "rewards[0].scope"),
    ],
)
def test_league_that_cannot_work_is_refused(game, schedules, field):
    response = game.call("PUT", "modes/solo", {"policy": "highest", "schedules": schedules})
    assert problem_of(response) == (400, "invalid_request", f"schedules[0].{field}")


def test_league_with_scores_may_only_be_tuned_or_gain_a_top_tier(game):
    manual_league(game)
    game.submit("a", 1)
    for schedules in ([{"every": "manual"}], league("manual", tiers=["tin", *TIERS])):
        response = game.call("PUT", "modes/solo", {"schedules": schedules})
        assert problem_of(response)[:2] == (409, "state_conflict")
    game.mode(schedules=league("manual", tiers=[*TIERS, "master"], groupSize=2))
    send(game, b=1, c=1)
    assert groups(game, "bc") == {"b": "bronze-1", "c": "bronze-2"}


def test_rewards_go_by_tier_and_group_rank_and_follow_corrections(game):
    rewards = [
        {"id": "unreached", "scope": "league-gold", "toRank": 9},
        {"id": "winner", "scope": "league-bronze", "toRank": 1},
        {"id": "rest", "scope": "league", "toRank": 2},
    ]
    manual_league(game, rewards=rewards, groupSize=3)
    game.fill([game.event(player, 9 - n) for n, player in enumerate("abcd")])
    end_season(game, until="archived")

    def won():
        grants = every_page(game, f"{SEASON}/rewards", "rewards", limit=2)
        return [(each["playerId"], each["tierId"], each["scopeId"][-1]) for each in grants]

    assert won() == [("a", "winner", "1"), ("b", "rest", "1"), ("d", "winner", "2")]
    (own,) = game.get("players/d/rewards")["rewards"]
    assert (own["tierId"], own["scopeId"]) == ("winner", "league-bronze-2")
    decide(game, "ban", playerId="a", correctFinal=True)
    eventually(lambda: won() == [("b", "winner", "1"), ("c", "rest", "1"), ("d", "winner", "2")])
    changes = game.get(f"{SEASON}/changes")["changes"]
    moved = {each["playerId"]: each["tierId"] for each in changes if each["scopeId"] != "global"}
    assert moved == {"a": None, "b": "winner", "c": "rest"}
    assert ids(game.top("solo:S7:league:b")) == ["b", "c"]
    eventually(lambda: next_tiers(game, "ab", "S7") == ["bronze", "silver"])
    command("verify", f"{game.id}:solo:S7")
