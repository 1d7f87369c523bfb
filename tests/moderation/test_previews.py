"""A dry run shows the effect, and its confirmation has that effect or none."""

import random
from contextlib import ExitStack

import pytest

from moderation import tasks
from moderation.decisions import bulk_preview, coverage
from tests.moderation.calls import finished, report, settled, status_of
from tests.moderation.test_bulk import SENT, start, undo_bulk
from tests.support.client import body_of, ids, problem_of, scores
from tests.support.moderating import decide, open_cases, try_to, try_to_undo
from tests.support.seasons import start_season

DRY = {"dryRun": "true"}
OUTDATED = (409, "confirmation_outdated")


def dry_run(game, action="invalidate", **selection):
    body = {"action": action, "reason": "A bad build"} | selection
    return body_of(game.call("POST", "bulk-decisions", body, **DRY))


def dry_run_undo(game, bulk):
    path = f"bulk-decisions/{bulk['bulkId']}/undo"
    return body_of(game.call("POST", path, {"reason": "wrong"}, **DRY))


def ranks(game):
    return {each["playerId"]: each["rank"] for each in game.top(limit=100)["entries"]}


def assert_foretold(shown, before, after):
    moved = {
        player: (before.get(player), after.get(player))
        for player in before | after
        if min(before.get(player, 99), after.get(player, 99)) <= 10
        and before.get(player) != after.get(player)
    }
    (board,) = shown["boards"]
    top = {each["playerId"]: (each["previousRank"], each["rank"]) for each in board["top"]}
    assert moved and {player: pair for player, pair in top.items() if pair[0] != pair[1]} == moved


@pytest.fixture
def held(game):
    """Gives the ID of a case with the two held events `h1` and `h2`."""
    game.mode(checks={"maxScore": 10})
    held = [game.event("ava", 10 + n, eventId=f"h{n}") for n in (1, 2)]
    settled(game, game.event("ben", 5), *held)
    return open_cases(game)[0]["caseId"]


def test_decision_is_confirmed_only_as_it_was_shown(game):
    game.mode()
    game.submit("ava", 270)

    def correct(score, **more):
        return try_to(game, "correct", eventId="e1", score=score, **more)

    low, high = (body_of(correct(score, params=DRY))["confirmation"] for score in (27, 2700))
    assert problem_of(correct(2700, confirmation=low)) == OUTDATED
    game.submit("ben", 100)  # Ranks may move.
    made = body_of(correct(27, confirmation=low), 201)
    assert body_of(correct(27, confirmation=low), 201) == made
    assert problem_of(correct(2700, confirmation=high)) == OUTDATED
    path = f"decisions/{made['decisionId']}/undo"
    undoing = body_of(game.call("POST", path, {"reason": "wrong"}, **DRY))["confirmation"]
    decide(game, "ban", playerId="ava")
    assert problem_of(try_to_undo(game, made, confirmation=undoing)) == OUTDATED


@pytest.mark.parametrize("ranking", ["ordinal", "competition", "dense"])
def test_bulk_decision_and_its_undo_foretell_the_top_ranks(game, ranking):
    game.mode(ranking=ranking)
    dice = random.Random(7)
    sent = [(f"p{dice.randrange(30)}", dice.randrange(25), dice.choice("ab")) for _ in range(60)]
    game.fill([game.event(*each[:2], producerId=each[2]) for each in sent])
    selection = SENT | {"producerId": "a"}
    before, shown = ranks(game), dry_run(game, **selection)
    assert ranks(game) == before
    assert shown["playerCount"] == len({each[0] for each in sent if each[2] == "a"})
    bulk = finished(game, start(game, confirmation=shown["confirmation"], **selection))
    assert bulk["decided"] == shown["decisionCount"]
    assert_foretold(shown, before, ranks(game))
    assert_foretold(dry_run_undo(game, bulk), ranks(game), before)


def test_preview_follows_the_verdict_and_names_the_rewards_at_stake(game):
    start_season(game, [{"id": "gold", "toRank": 1}], checks={"maxScore": 10})
    sent = [("ava", 9, "bad"), ("ben", 8, "good"), ("dev", 99, "bad")]
    game.fill([game.event(*each[:2], producerId=each[2]) for each in sent])
    reported = body_of(report(game, "ava"), 201)["caseId"]
    for asked, count, winner in [
        (SENT, 2, "ben"),
        (SENT | {"action": "approve"}, 1, "dev"),
        ({"action": "ban", "caseIds": [reported]}, 1, "ben"),
    ]:
        shown = dry_run(game, **asked)
        tiers = {e["playerId"]: (e["previousTierId"], e["tierId"]) for e in shown["rewards"]}
        assert tiers == {"ava": ("gold", None), winner: (None, "gold")}
        assert shown["decisionCount"] == count
    assert [each["score"] for each in dry_run(game, **SENT)["sample"]] == [99, 9]
    alone = body_of(try_to(game, "ban", playerId="ava", params=DRY))["rewards"]
    assert alone == shown["rewards"]
    banned = finished(game, start(game, "ban", caseIds=[reported]))
    assert {each["playerId"] for each in dry_run_undo(game, banned)["rewards"]} == {"ava", "ben"}


def test_large_selection_is_previewed_in_part_with_its_leaders_and_decided_whole(game, monkeypatch):
    game.mode()
    game.fill([game.event(f"p{n}", n, producerId="bad") for n in range(10)])
    monkeypatch.setattr(bulk_preview, "MAX_PLAYERS_TRIED", 2)
    shown = dry_run(game, **SENT)
    gone = [each["playerId"] for each in shown["boards"][0]["top"] if each["rank"] is None]
    assert (gone, shown["playersLeftOut"], shown["isComplete"]) == (["p9", "p8"], 8, True)
    monkeypatch.setattr(coverage, "MAX_EVENTS_READ", 4)
    shown = dry_run(game, **SENT)
    assert (shown["total"], shown["isComplete"]) == (4, False)
    bulk = finished(game, start(game, confirmation=shown["confirmation"], **SENT))
    assert (bulk["total"], bulk["decided"], ids(game.top())) == (10, 10, [])


def test_bulk_confirmation_leaves_out_later_events_and_is_outdated_by_a_decision(game):
    game.mode()
    game.fill([game.event(name, 1, producerId="bad") for name in ("ava", "ben")])
    stale = dry_run(game, **SENT)["confirmation"]
    decide(game, "invalidate", eventId="e1")
    for wrong in (stale, "", "9" * 99):
        assert problem_of(start(game, confirmation=wrong, **SENT)) == OUTDATED
    confirmed = {"confirmation": dry_run(game, **SENT)["confirmation"], **SENT}
    game.submit("late", 1, producerId="bad")
    once = {"Idempotency-Key": "k"}
    bulk, again = (finished(game, start(game, headers=once, **confirmed)) for _ in range(2))
    assert (ids(game.top()), again) == (["late"], bulk)
    undoing = {"reason": "wrong", "confirmation": dry_run_undo(game, bulk)["confirmation"]}
    try_to_undo(game, game.get("decisions")["decisions"][0])
    refused = game.call("POST", f"bulk-decisions/{bulk['bulkId']}/undo", undoing)
    assert problem_of(refused) == OUTDATED


def test_replacement_of_a_corrected_event_falls_with_its_sender(game):
    game.mode()
    game.submit("ava", 2700, producerId="bad")
    for score in (270, 27):
        decide(game, "correct", eventId="e1", score=score)
    assert [each["score"] for each in dry_run(game, **SENT)["sample"]] == [27]
    bulk = finished(game, start(game, **SENT))
    assert ids(game.top()) == []
    undo_bulk(game, bulk)
    assert scores(game.top()) == [("ava", 27)]


def test_event_held_before_the_workers_turn_stays_held(game, held, workers):
    with workers.paused(tasks.decide_in_bulk):
        started = start(game, "approve", caseIds=[held])
        settled(game, game.event("ava", 9_999_999, eventId="h3"))
    assert finished(game, started)["changedCaseIds"] == [held]
    assert (scores(game.top())[0], status_of(game, "h3")) == (("ava", 12), "under_review")


def test_report_made_before_the_workers_turn_keeps_the_case_open(game, held, workers):
    for action in ("approve", "dismiss"):
        with workers.paused(tasks.decide_in_bulk):
            started = start(game, action, caseIds=[held])
            body_of(report(game, "ava", reason=f"Before the {action}"), 201)
        assert finished(game, started)["changedCaseIds"] == [held]
        assert (ids(game.top()), len(open_cases(game))) == (["ava", "ben"], 1)


def test_worker_does_not_overrule_what_a_colleague_decided_before_its_turn(game, held, workers):
    by_key = SENT | {"producerId": None, "keyId": game.get("events/h1")["keyId"]}
    with workers.paused(tasks.decide_in_bulk):
        started = [start(game, "ban", caseIds=[held]), start(game, **by_key)]
        decide(game, "approve", eventId="h1")
    assert [finished(game, each)["decided"] for each in started] == [0, 2]
    assert scores(game.top()) == [("ava", 11)]


def test_preview_waits_for_the_checks_of_events_that_have_been_received(game, workers, monkeypatch):
    game.mode(checks={"maxScore": 10})
    with ExitStack() as pause:
        pause.enter_context(workers.paused())
        game.post(game.event("ava", 11, producerId="bad"))
        monkeypatch.setattr(coverage, "sleep", lambda _: pause.close())
        monkeypatch.setattr(coverage, "SETTLING_SECONDS", 30)
        shown = dry_run(game, "approve", **SENT)
    game.settle()
    started = start(game, "approve", confirmation=shown["confirmation"], **SENT)
    assert finished(game, started)["decided"] == shown["decisionCount"] == 1


def test_bulk_invalidation_is_outdated_by_a_colleagues_approval(game, held):
    by_key = SENT | {"producerId": None, "keyId": game.get("events/h1")["keyId"]}
    stale = dry_run(game, **by_key)["confirmation"]
    decide(game, "approve", eventId="h1")
    assert problem_of(start(game, confirmation=stale, **by_key)) == OUTDATED
