"""No edit of a mode or a season by API destroys anything in silence."""

from datetime import UTC, datetime, timedelta

import pytest

from boards.models import AuditEntry, Entrant
from tests.support.client import body_of, ids, problem_of

MODE, CUP = "modes/solo", "modes/solo/seasons/cup"
GOLD = {"id": "gold", "toRank": 3, "reward": {"coins": 9}}
UNCONFIRMED = (409, "state_conflict", "confirmation")


def hours(count):
    return (datetime.now(UTC) + timedelta(hours=count)).isoformat()


def dry_run(game, path, changes=None, method="PUT"):
    return body_of(game.call(method, path, changes, dryRun="true"))


def manual(**fields):
    return [{"every": "manual", "rewards": [GOLD], "reviewTop": 2} | fields]


@pytest.fixture
def ended_cup(game):
    """It has a winner, is within its late window, and would be finalized by hand."""
    game.mode(schedules=manual(), lateWindowSeconds=7200)
    game.put(CUP, {"startsAt": hours(-3), "endsAt": hours(-1)})
    game.submit("ava", 5, hours(-2))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"scopes": ["na"]}, "The scope eu has 1 board of 1 player"),
        ({"countryBoards": False}, "The countries have 1 board of 1 player"),
    ],
)
def test_boards_with_players_go_only_with_the_confirmation_of_a_dry_run(game, changes, said):
    rules = game.mode(scopes=["eu", "na"], countryBoards=True)
    game.submit("ava", 5, scopeId="eu", country="DE")
    refusal = game.call("PUT", MODE, changes)
    assert problem_of(refusal) == UNCONFIRMED
    assert said in refusal.json()["detail"]
    shown = dry_run(game, MODE, changes)
    assert [each["needsConfirmation"] for each in shown["effects"]] == [True]
    assert game.get(MODE) == rules
    game.submit("ben", 6, scopeId="eu", country="DE")  # Ordinary traffic outdates nothing.
    for _ in range(2):
        assert game.put(MODE, changes | {"confirmation": shown["confirmation"]}) == rules | changes
    [entry] = AuditEntry.objects.filter(game__slug=game.id, action="mode.update")
    assert "1 board of 2 players" in entry.details["effects"][0]


@pytest.mark.parametrize("rules", [{"checks": {"maxScore": 1}}, {"verification": "external"}])
def test_a_scope_whose_only_scores_still_wait_goes_only_with_a_confirmation(game, rules):
    game.mode(scopes=["eu", "na"], **rules)
    game.fill([game.event("ava", 5, scopeId="eu")])
    refusal = game.call("PUT", MODE, {"scopes": ["na"]})
    assert problem_of(refusal) == UNCONFIRMED
    assert "The scope eu has scores that are still waiting" in refusal.json()["detail"]
    assert game.put(MODE, {"scopes": ["eu"]})["scopes"] == ["eu"]


def test_a_confirmation_holds_for_its_own_change_its_effects_and_the_rules_it_saw(game):
    game.mode(scopes=["eu", "na"])

    def is_outdated(changes, shown):
        answer = game.call("PUT", MODE, changes | {"confirmation": shown["confirmation"]})
        return problem_of(answer) == (409, "confirmation_outdated")

    shown = dry_run(game, MODE, {"scopes": []})
    assert shown["effects"] == []
    assert is_outdated({"scopes": ["na"]}, shown)
    game.submit("ava", 5, scopeId="eu")
    assert is_outdated({"scopes": []}, shown)
    shown = dry_run(game, MODE, {"scopes": []})
    game.put(MODE, {"title": "A colleague's"})
    assert is_outdated({"scopes": []}, shown)
    assert game.put(MODE, {"scopes": ["eu"]})["scopes"] == ["eu"]  # na has no scores.


def test_a_dry_run_makes_nothing_and_its_confirmation_does(game):
    shown = dry_run(game, MODE, rules := {"policy": "fastest", "schedules": manual()})
    assert game.call("GET", MODE).status_code == 404
    game.put(MODE, rules | {"confirmation": shown["confirmation"]})
    shown = dry_run(game, CUP, dates := {"startsAt": "2100-01-01T02:00:00+02:00"})
    assert game.call("GET", CUP).status_code == 404
    game.put(CUP, dates | {"confirmation": shown["confirmation"]})


@pytest.mark.usefixtures("ended_cup")
def test_every_edit_that_reaches_an_ended_season_says_so(game):
    at_once = {"lateWindowSeconds": 0, "reviewWindowSeconds": 0}
    for changes, expected in [
        ({"schedules": manual(rewards=[])}, [("who have won gold", True)]),
        ({"schedules": manual(rewards=[GOLD | {"toRank": 1}])}, [("who have won gold", True)]),
        ({"schedules": manual(rewards=[GOLD | {"reward": {}}])}, [("the new rewards", False)]),
        ({"schedules": manual(reviewTop=0)}, [("top 0 to review, not 2", True)]),
        ({"schedules": manual(finalize="auto")}, [("finalized sooner", False)]),
        (
            {"schedules": manual(finalize="auto")} | at_once,
            [("late scores at once", False), ("finalized at once", False)],
        ),
        ({"public": True}, [("Anyone will be able to read", False)]),
        ({"title": "Solo", "lateWindowSeconds": 9000, "schedules": manual(reviewTop=5)}, []),
    ]:
        effects = dry_run(game, MODE, changes)["effects"]
        for effect, (said, is_loss) in zip(effects, expected, strict=True):
            assert said in effect["detail"]
            assert effect["needsConfirmation"] == is_loss
    assert problem_of(game.call("PUT", MODE, {"schedules": manual(rewards=[])})) == UNCONFIRMED


def test_a_schedule_stays_while_a_tournament_or_a_waiting_season_needs_it(game):
    day = {"every": "day", "rewards": [GOLD]}
    game.mode(schedules=[day, {"every": "manual"}], lateWindowSeconds=3 * 86400)
    game.put(CUP, {"startsAt": hours(24), "requiresEntry": True})
    game.put(f"{CUP}/entrants/ava", {})
    waiting = game.submit("ava", 5, hours(-48))["seasonIds"][0]
    game.put(MODE, {"lateWindowSeconds": 0})
    for kept, named in ((day, "cup"), ({"every": "manual"}, waiting)):
        for query in ({}, {"dryRun": "true"}):
            refusal = game.call("PUT", MODE, {"schedules": [kept]}, **query)
            assert problem_of(refusal) == (409, "state_conflict", "schedules")
            assert f"not final: {named}." in refusal.json()["detail"]
    assert ids({"entries": game.get(f"{CUP}/entrants")["entrants"]}) == ["ava"]


@pytest.mark.parametrize("dropped", [{"maxAttempts": None}, {"requiresEntry": False}])
def test_a_running_tournament_loses_a_term_only_when_that_is_confirmed(game, dropped):
    game.mode(schedules=manual())
    dates = {"startsAt": hours(-1)}
    before = game.put(CUP, dates | {"maxAttempts": 2, "requiresEntry": True})
    game.put(f"{CUP}/entrants/ava", {})
    game.submit("ava", 5)
    assert problem_of(game.call("PUT", CUP, dates | dropped)) == UNCONFIRMED
    token = dry_run(game, CUP, dates | dropped)["confirmation"]
    assert game.get(CUP) == before
    after = game.put(CUP, dates | dropped | {"confirmation": token})
    assert before.keys() - after.keys() == dropped.keys()


def test_a_season_is_deleted_only_without_scores_and_with_the_entrants_that_were_shown(game):
    game.mode(schedules=[{"every": "manual"}, {"every": "all-time"}])
    game.put(CUP, {"startsAt": hours(-1), "requiresEntry": True})
    game.put(f"{CUP}/entrants/ava", {})
    assert problem_of(game.call("DELETE", CUP)) == UNCONFIRMED
    token = dry_run(game, CUP, method="DELETE")["confirmation"]
    game.put(f"{CUP}/entrants/ben", {})
    assert problem_of(game.call("DELETE", CUP, confirmation=token))[1] == "confirmation_outdated"
    token = dry_run(game, CUP, method="DELETE")["confirmation"]
    assert body_of(game.call("DELETE", CUP, confirmation=token))["seasonId"] == "cup"
    assert not Entrant.objects.filter(player__game__slug=game.id).exists()
    assert problem_of(game.call("DELETE", CUP)) == (404, "not_found")
    game.put(CUP, {"startsAt": hours(-1)})
    assert game.submit("cy", 5)["seasonIds"] == ["cup", "all-time"]
    for path in (CUP, "modes/solo/seasons/all-time"):
        assert problem_of(game.call("DELETE", path)) == (409, "state_conflict")
