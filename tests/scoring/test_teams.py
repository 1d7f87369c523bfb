"""Teams, ranked by their members. tests/model holds them against the reference as well."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from boards.models import Exclusion, Player, Team
from boards.profiles import name_search
from boards.ranking.scores import MAX_UNITS
from scoring import tasks
from scoring.applying.teams import standings as team_standings
from tests.moderation.calls import erase
from tests.scoring.history.conftest import prune  # noqa: F401
from tests.scoring.verifying.conftest import drift_forgotten  # noqa: F401
from tests.scoring.verifying.tampering import every_standing, set_score, standings
from tests.support.client import ANONYMOUS, ids, problem_of, scores
from tests.support.commands import flowrank
from tests.support.moderating import decide, try_to, undo
from tests.support.seasons import SEASON, end_season, start_season
from tests.support.waiting import eventually

TEAMS = "solo:current:teams"
RED = "solo:current:team-red"
AT = datetime(2026, 10, 2, tzinfo=UTC)
RESULTS = [("ava", 50, "red"), ("ben", 30, "red"), ("cy", 10, "red"), ("dev", 70, "blue")]


def play(game, results=RESULTS, **fields):
    game.fill(
        [
            game.event(player, score, AT + timedelta(seconds=second), teamId=team, **fields)
            for second, (player, score, team) in enumerate(results)
        ],
        TEAMS,
    )


def shows(game, expected, board=TEAMS):
    eventually(lambda: scores(game.top(board)) == expected)


def standing_of(game, team_id):
    team = Team.objects.get(game__slug=game.id, external_id=team_id)
    return standings(game).filter(player_id=team.id)


def assert_sound(game, board=TEAMS):
    status, output = flowrank("verify", f"{game.id}:{board}")
    assert status == 0, output


def test_result_stays_with_the_team_it_was_earned_for(game):
    game.mode(policy="cumulative", teams={}, scopes=["eu"])
    play(game, [*RESULTS, ("ava", 25, "blue"), ("ava", 1000, None)])
    answer = game.submit("ben", 1, teamId="red", scopeId="eu")

    shows(game, [("blue", 95), ("red", 91)])
    assert scores(game.top(RED)) == [("ava", 50), ("ben", 31), ("cy", 10)]
    assert scores(game.top("solo:current:team-blue")) == [("dev", 70), ("ava", 25)]
    assert game.rank("ava")["entry"]["score"] == 1075
    assert game.rank("red", TEAMS)["entry"]["rank"] == 2
    assert game.top("solo:current:team-new")["entries"] == []
    places = [(each["boardId"].split(":")[3], each["rank"]) for each in answer["standings"]]
    assert places == [("global", 3), ("eu", 1), ("team-red", 2)]


@pytest.mark.parametrize(("best", "before", "after"), [(None, 90, 40), (2, 80, 40), (1, 50, 30)])
def test_banning_a_member_corrects_the_team(game, best, before, after):
    game.mode(teams={"best": best})
    play(game)

    bans = [decide(game, "ban", playerId=each) for each in ("ava", "dev")]
    shows(game, [("red", after)])
    undo(game, bans[0])
    shows(game, [("red", before)])
    erase(game, "ava")
    shows(game, [("red", after)])
    assert_sound(game)


def test_where_lower_is_better_a_team_needs_its_full_number(game):
    refused = game.call("PUT", "modes/solo", {"policy": "fastest", "teams": {}})
    assert problem_of(refused) == (400, "invalid_request", "teams.best")
    game.mode(policy="fastest", teams={"best": 2})
    play(game)
    shows(game, [("red", 40)])
    play(game, [("eli", 5, "blue"), ("fay", 6, "blue")])
    shows(game, [("blue", 11), ("red", 40)])


def overflowed(game):
    events = game.get("events")["events"]
    return sorted(each["score"] for each in events if each.get("reason") == "score_overflow")


@pytest.mark.parametrize(
    ("rules", "sign"),
    [
        ({"policy": "cumulative", "teams": {}}, 1),
        ({"policy": "latest", "teams": {}}, -1),
        ({"policy": "highest", "teams": {"best": 2}}, 1),
    ],
)
def test_event_that_would_overflow_its_team_is_rejected_on_every_board(game, rules, sign):
    game.mode(**rules)
    sent = [("ava", MAX_UNITS - 10, "red"), ("ben", 30, "red"), ("cy", 10, "red"), ("dev", 7, "b")]
    play(game, [(player, sign * score, team) for player, score, team in sent])
    answer = game.submit("eli", sign * 20, teamId="red")

    assert (answer["status"], answer["reason"]) == ("rejected", "score_overflow")
    assert overflowed(game) == sorted([sign * 20, sign * 30])
    assert dict(scores(game.top(TEAMS))) == {"red": sign * MAX_UNITS, "b": sign * 7}
    assert sorted(ids(game.top())) == ["ava", "cy", "dev"]
    assert sorted(ids(game.top(RED))) == ["ava", "cy"]
    assert_sound(game)


def test_decision_that_would_overflow_a_team_is_refused_but_an_erasure_is_not(game):
    game.mode(policy="cumulative", teams={})
    play(game, [("ava", -50, "red"), ("ben", MAX_UNITS, "red"), ("cy", 30, "red")])
    for refused in (
        try_to(game, "ban", playerId="ava"),
        try_to(game, "invalidate", eventId="e1"),
        try_to(game, "correct", eventId="e3", score=51),
    ):
        assert problem_of(refused) == (409, "state_conflict")
    assert scores(game.top(TEAMS)) == [("red", MAX_UNITS - 20)]

    erase(game, "ava")
    shows(game, [("red", MAX_UNITS)])
    assert_sound(game)
    statuses = [game.submit("cy", each, teamId="red")["status"] for each in (1, -10, -25)]
    assert statuses == ["rejected", "applied", "applied"]
    shows(game, [("red", MAX_UNITS - 5)])


def test_ban_that_runs_out_brings_back_only_the_events_that_still_fit_the_team(game):
    game.mode(policy="cumulative", teams={})
    play(game, [("ava", 40, "red"), ("ava", 5, "red")])
    decide(game, "ban", playerId="ava")
    game.submit("ben", MAX_UNITS - 10, teamId="red")
    Exclusion.objects.filter(player__game__slug=game.id).update(ends_at=datetime.now(UTC))
    shows(game, [("red", MAX_UNITS - 5)])
    assert overflowed(game) == [40]


@contextmanager
def counting_shares():
    """How many members each query of rosters brings."""
    counts, shares = [], team_standings.load_shares

    def counting(*args, **kwargs):
        found = shares(*args, **kwargs)
        counts.append(sum(map(len, found.values())))
        return found

    with mock.patch.object(team_standings, "load_shares", counting):
        yield counts


@pytest.mark.parametrize(("best", "total", "read"), [(None, 1275 + 200, 0), (3, 300, 3)])
def test_score_does_not_read_the_whole_roster(game, no_patrol, best, total, read):
    game.mode(policy="cumulative", teams={"best": best})
    play(game, [(f"p{number}", number, "red") for number in range(1, 51)])
    with counting_shares() as counts:
        game.submit("p1", 200, teamId="red")
    shows(game, [("red", total)])
    assert counts == [read]


@pytest.mark.parametrize(("best", "others"), [(None, 1275 - 7), (3, 50 + 49)])
def test_overflow_does_not_read_the_whole_roster(game, no_patrol, best, others):
    game.mode(policy="cumulative", teams={"best": best})
    play(game, [(f"p{number}", number, "red") for number in range(1, 51)])
    room = MAX_UNITS - others - 7
    with counting_shares() as counts:
        play(game, [("p7", room + 1, "red"), ("p7", room, "red")])
    shows(game, [("red", MAX_UNITS)])
    assert overflowed(game) == [room + 1]
    assert max(counts) < 10


def test_rules_and_ids_that_cannot_work_are_refused(game):
    game.mode("plain")
    game.submit("ava", 1, modeId="plain", teamId="any text: at all")
    for scope in ("teams", "team-red"):
        assert problem_of(game.read(f"plain:current:{scope}", "top"))[1] == "board_not_found"
    changed = game.call("PUT", "modes/plain", {"teams": {}})
    assert problem_of(changed) == (409, "state_conflict", "teams")

    game.mode(teams={})
    for team_id in ("a:b", "é", "x" * 60):
        refused = game.post(game.event("ava", 1, teamId=team_id))
        assert problem_of(refused) == (400, "invalid_request", "teamId")
    game.submit("ava", 1, teamId="x" * 59)
    shows(game, [("x" * 59, 1)])
    assert game.read(TEAMS, "friends", playerId="ava").status_code == 400


def test_team_has_a_name_and_is_never_the_player_of_the_same_id(game):
    game.mode(teams={}, public=True)
    assert game.put("teams/blue", {"name": "Blues"}) == {"teamId": "blue", "name": "Blues"}
    play(game)
    assert game.call("GET", "players/red").status_code == 404
    assert game.call("GET", "players/%02red").status_code == 400
    game.player("red", name="Blues fan", visibility="private")
    decide(game, "ban", playerId="red")
    game.player("ava", visibility="private")
    game.put("teams/red", {"name": "Reds"})

    def named():
        return [(each["name"], each["score"]) for each in game.top(TEAMS, by=ANONYMOUS)["entries"]]

    eventually(lambda: named() == [("Reds", 90), ("Blues", 70)])
    eventually(lambda: ids(game.top(RED, by=ANONYMOUS)) == [None, "ben", "cy"])
    found = name_search.named(Player.objects.filter(game__slug=game.id), "blu")
    assert [each.external_id for each in found] == ["red"]
    assert_sound(game)


def test_final_results_rewards_and_corrections_reach_teams(game):
    start_season(game, [{"id": "cup", "toRank": 1, "scope": "teams"}], teams={"best": 2})
    play(game)
    end_season(game, "archived")
    board = "solo:S7:teams"

    def winners():
        grants = game.get(f"{SEASON}/rewards")["rewards"]
        return [(each["playerId"], each["teamId"]) for each in grants]

    assert winners() == [(None, "red")]
    assert scores(game.get(f"{SEASON}/results", scope="teams")) == [("red", 80), ("blue", 70)]
    assert [ids(page) for page in game.pages(board, limit=1)] == [["red"], ["blue"]]
    assert game.rank("blue", board)["entry"]["rank"] == 2
    assert game.rank("ava", board)["entry"] is None

    skipped = decide(game, "ban", playerId="cy")["skippedFinalBoards"]
    assert {each.split(":")[3] for each in skipped} == {"global", "team-red", "teams"}
    decide(game, "ban", playerId="ava", correctFinal=True)
    shows(game, [("blue", 70), ("red", 40)], board)
    assert winners() == [(None, "blue")]
    changes = game.get(f"{SEASON}/changes")["changes"]
    assert {each["teamId"] for each in changes if each["scopeId"] == "teams"} == {"red", "blue"}
    assert_sound(game, board)


def test_export_names_teams_by_their_own_ids(game, tmp_path):
    game.mode(teams={})
    play(game)
    file = tmp_path / "teams.jsonl"
    status, output = flowrank("export", f"{game.id}:{TEAMS}", "--output", str(file))
    assert status == 0, output
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    assert scores({"entries": lines}) == [("red", 90), ("blue", 70)]


@pytest.mark.parametrize("best", [None, 2])
def test_repair_holds_teams_to_rosters_and_rosters_to_events(game, workers, best):
    game.mode(teams={"best": best})
    play(game, [*RESULTS, ("eli", 5, "green")])
    sound, top = every_standing(game), scores(game.top(TEAMS))
    with workers.paused(tasks.patrol, tasks.keep_up, tasks.repair):
        set_score([standing_of(game, "blue").get()], 1)
        assert standing_of(game, "green").delete()[0] == 1
        assert standings(game, "ava", "team-red").delete()[0] == 1
        assert flowrank("verify", f"{game.id}:solo")[0] == 1
        flowrank("verify", f"{game.id}:solo", "--repair")
        assert every_standing(game) == sound
        assert_sound(game)
    assert scores(game.top(TEAMS)) == top


def test_pruned_results_count_once_and_for_their_team(game, prune, no_patrol):  # noqa: F811
    game.mode(policy="cumulative", teams={}, scopes=["eu"])
    play(game, [*RESULTS, ("ava", 25, "blue")], scopeId="eu")
    prune("--unarchived")
    assert game.get("events")["events"] == []
    play(game, [("ava", 1, "red")])

    undo(game, decide(game, "ban", playerId="ava"))
    shows(game, [("blue", 95), ("red", 91)])
    assert game.rank("ava")["entry"]["score"] == 76
    assert_sound(game)


def test_public_page_shows_teams(game):
    game.mode(teams={}, public=True)
    game.put("teams/red", {"name": "Red Foxes"})
    play(game)
    page = game.call("GET", f"/boards/{game.id}:{TEAMS}", by=ANONYMOUS).text
    assert "Red Foxes" in page
    assert "Find a team" in page
