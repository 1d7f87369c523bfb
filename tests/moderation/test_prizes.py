"""Which cases a season's prizes put first, and how its would-be winners are found."""

from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from moderation.cases import triage
from scoring.indexing import rank_previews
from scoring.models import Case
from scoring.review import top_review
from tests.moderation.calls import report
from tests.support.client import body_of, problem_of
from tests.support.moderating import decide, open_cases, undo
from tests.support.seasons import SEASON, end_season, start_season, transition
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def prizes_alone(monkeypatch):
    """Or everyone on these small boards would be at the top of the global one."""
    monkeypatch.setattr(triage, "TOP_OF_A_BOARD", 0)


def urgent(game, reported):
    for player in reported:
        body_of(report(game, player), 201)
    triaged = Case.objects.filter(game__slug=game.id)
    eventually(lambda: not triaged.filter(is_urgent=None).exists())
    return sorted(each["playerId"] for each in open_cases(game) if each["urgent"])


def test_winner_of_a_scope_comes_first_whatever_their_id(game):
    start_season(game, [{"id": "cup", "scope": "eu", "toRank": 1}], scopes=["eu"])
    game.fill(
        [game.event("ava", 9), game.event("1", 5, scopeId="eu"), game.event("2", 4, scopeId="eu")]
    )
    assert urgent(game, ["ava", "1", "2"]) == ["1"]


@pytest.mark.parametrize("best", [None, 2])
def test_members_of_a_winning_team_and_holds_that_would_make_one_come_first(game, best):
    tiers = [{"id": "cup", "scope": "teams", "toRank": 1}]
    start_season(game, tiers, teams={"best": best}, checks={"maxScore": 100})
    played = [("ava", 100, "red"), ("ben", 99, "red"), ("cy", 90, "blue"), ("dev", 1, "green")]
    game.fill([game.event(player, score, teamId=team) for player, score, team in played])
    game.settle("solo:current:teams")
    game.fill([game.event("eli", 110, teamId="blue"), game.event("dev", 110, teamId="green")])
    assert urgent(game, ["ben", "cy"]) == ["ben", "eli"]


def test_winner_of_any_group_comes_first(game):
    league = {"tiers": ["only"], "groupSize": 2}
    tiers = [{"id": "cup", "scope": "league", "toRank": 1}]
    game.mode(schedules=[{"every": "manual", "league": league, "rewards": tiers}])
    game.put(SEASON, {"startsAt": "2026-10-01T00:00:00Z"})
    for player, score in [("ava", 9), ("ben", 8), ("cy", 2), ("dev", 1)]:
        game.submit(player, score)
        eventually(lambda player=player: game.get(f"{SEASON}/league/{player}")["boardId"])
    assert urgent(game, ["ava", "ben", "cy", "dev"]) == ["ava", "cy"]


@pytest.mark.parametrize("is_index_sound", [True, False])
def test_top_is_taken_from_the_index_if_the_standings_bear_it_out(game, is_index_sound):
    game.mode(schedules=[{"every": "manual", "reviewTop": 2}])
    game.put(SEASON, {"startsAt": "2026-10-01T00:00:00Z"})
    game.fill([game.event(player, 9 - place) for place, player in enumerate("abcd")])
    decide(game, "ban", playerId="a")
    game.settle()
    leaders = rank_previews.leaders

    def found(*args):
        return [each if is_index_sound else b"\0" + each[1:] for each in leaders(*args)]

    with (
        mock.patch.object(rank_previews, "leaders", found),
        mock.patch.object(top_review, "_from_standings", wraps=top_review._from_standings) as scan,
    ):
        end_season(game, until="review")
        eventually(lambda: sorted(each["playerId"] for each in open_cases(game)) == ["b", "c"])
    scanned = {call.args[0].season.mode.game.slug for call in scan.call_args_list}
    assert (game.id in scanned) != is_index_sound


def unban(game):
    decide(game, "ban", playerId="ava")
    decide(game, "unban", playerId="ava")


def let_a_ban_end(game):
    until = datetime.now(UTC) + timedelta(seconds=1)
    decide(game, "ban", playerId="ava", until=until.isoformat())


def undo_a_ban(game):
    undo(game, decide(game, "ban", playerId="ava"))


def undo_an_invalidation(game):
    undo(game, decide(game, "invalidate", eventId="best"))


def undo_an_invalidation_that_moved_no_rank(game):
    undo(game, decide(game, "invalidate", eventId="worst"))


@pytest.mark.parametrize(
    "come_back",
    [
        unban,
        let_a_ban_end,
        undo_a_ban,
        undo_an_invalidation,
        undo_an_invalidation_that_moved_no_rank,
    ],
)
def test_would_be_winner_who_comes_back_is_reviewed_again(game, come_back):
    game.mode(schedules=[{"every": "manual", "reviewTop": 1}])
    game.put(SEASON, {"startsAt": "2026-10-01T00:00:00Z"})
    game.fill([game.event("ava", 9, eventId="best"), game.event("ava", 1, eventId="worst")])
    end_season(game, until="review")
    (first,) = open_cases(game)
    come_back(game)
    eventually(lambda: [each["caseId"] for each in open_cases(game)] == [first["caseId"]])
    assert problem_of(transition(game, "finalized")) == (409, "state_conflict")
    decide(game, "dismiss", caseId=first["caseId"])
    end_season(game)
    assert open_cases(game) == []
