"""Dry runs of finalizing and of revisions, and confirming them."""

from unittest import mock

import pytest

from api import season_steps as api
from boards.models import AuditEntry
from scoring.seasons import preview
from tests.moderation.calls import report
from tests.support.client import body_of
from tests.support.moderating import decide
from tests.support.seasons import SEASON, end_season, start_season, state_of, transition
from tests.support.waiting import eventually

TIERS = [
    {"id": "gold", "toRank": 1, "reward": {"coins": 9}},
    {"id": "silver", "toRank": 2, "reward": {"coins": 4}},
]
FINALIZE, REVISE = {"to": "finalized"}, {"reason": "cheating"}


@pytest.fixture(autouse=True)
def in_review(game):
    start_season(game, TIERS)
    game.fill([game.event(f"p{n}", 100 - n) for n in range(1, 16)])
    end_season(game, until="review")


def path_of(body):
    return f"{SEASON}/{'transitions' if 'to' in body else 'revisions'}"


def dry_run(game, body):
    return body_of(game.call("POST", f"{path_of(body)}?dryRun=true", body), 200)


def confirm(game, body, shown):
    return game.call("POST", path_of(body), body | {"confirmation": shown["confirmation"]})


def moves(shown):
    return [
        (each["playerId"], *(side and side["tierId"] for side in (each["loses"], each["gains"])))
        for each in shown["rewardChanges"]
    ]


def winners(game):
    return [each["playerId"] for each in game.get(f"{SEASON}/rewards")["rewards"]]


def cancellations(game):
    entries = AuditEntry.objects.filter(game__slug=game.id, action="season.finalize_cancelled")
    return [entry.details["detail"] for entry in entries]


def pay_more(game):
    tiers = [TIERS[0] | {"reward": {"coins": 90_000}}, TIERS[1]]
    game.put("modes/solo", {"schedules": [{"every": "manual", "rewards": tiers}]})


def test_dry_run_shows_the_grants_that_its_confirmation_makes(game):
    report(game, "p2")
    shown = dry_run(game, FINALIZE)
    assert moves(shown) == [("p1", None, "gold"), ("p2", None, "silver")]
    assert [each["gains"]["isWithheld"] for each in shown["rewardChanges"]] == [False, True]
    assert state_of(game) == "review"
    decide(game, "ban", playerId="p15")  # Neither they nor their case bears on a reward.
    report(game, "p14")
    for _ in range(2):
        eventually(lambda: body_of(confirm(game, FINALIZE, shown), 200))
    assert winners(game) == ["p1"]
    for other in ("another", "", "\0"):
        assert confirm(game, FINALIZE, {"confirmation": other}).status_code == 409
    assert transition(game, "archived", confirmation="any").status_code == 400


@pytest.mark.parametrize(
    ("change", "fact"),
    [
        (pay_more, "the reward tiers"),
        (lambda game: decide(game, "invalidate", eventId="e1"), "the winners"),
        (lambda game: report(game, "p1"), "the winners' open cases"),
    ],
)
def test_change_before_the_worker_seals_cancels_finalizing(game, workers, change, fact):
    shown = dry_run(game, FINALIZE)
    with workers.paused(), mock.patch.object(api, "WAIT_SECONDS", 0.05):
        assert confirm(game, FINALIZE, shown).status_code == 202
        change(game)
    (detail,) = eventually(lambda: cancellations(game))
    assert f"shown: {fact}." in detail
    refusal = body_of(confirm(game, FINALIZE, shown), 409)
    assert (refusal["code"], refusal["detail"]) == ("confirmation_outdated", detail)
    assert state_of(game) == "review"
    end_season(game)


def test_schedule_still_finalizes_after_a_request_is_cancelled(game, workers):
    shown = dry_run(game, FINALIZE)
    with workers.paused(), mock.patch.object(api, "WAIT_SECONDS", 0.05):
        assert confirm(game, FINALIZE, shown).status_code == 202
        assert confirm(game, FINALIZE, shown).status_code == 202
        tiers = [*TIERS, {"id": "bronze", "toRank": 3}]
        schedule = {"every": "manual", "finalize": "auto", "rewards": tiers}
        game.put("modes/solo", {"schedules": [schedule], "reviewWindowSeconds": 0})
    eventually(lambda: state_of(game) == "finalized")
    assert cancellations(game)
    assert game.get(f"{SEASON}/revisions")["revisions"][0]["actor"] == "schedule"


def test_any_change_counts_on_a_board_too_large_to_compare(game):
    with mock.patch.object(preview, "MAX_ENTRIES_COMPARED", 5):
        shown = dry_run(game, FINALIZE)
        assert shown["scopesLeftOut"] == ["global"]
        decide(game, "invalidate", eventId="e1")
        assert confirm(game, FINALIZE, shown).status_code == 409


@pytest.mark.parametrize("entries_compared", [100, 5])
def test_revision_moves_the_rewards_that_its_dry_run_showed(game, entries_compared):
    end_season(game)
    decide(game, "correct", eventId="e1", score=1)
    decide(game, "correct", eventId="e15", score=99)
    with mock.patch.object(preview, "MAX_ENTRIES_COMPARED", entries_compared):
        shown = dry_run(game, REVISE)
        assert moves(shown) == [("p15", None, "gold"), ("p1", "gold", None)]
        assert winners(game) == ["p1", "p2"]
        for _ in range(2):
            assert eventually(lambda: body_of(confirm(game, REVISE, shown), 201))["revision"] == 2
    assert winners(game) == ["p15", "p2"]
    made = game.get(f"{SEASON}/changes")["changes"]
    assert shown["changes"] == (made if shown["hasAllChanges"] else [])


def test_decision_before_the_worker_revises_cancels_the_revision(game, workers):
    end_season(game)
    decide(game, "invalidate", eventId="e1")
    shown = dry_run(game, REVISE)
    with workers.paused(), mock.patch.object(api, "WAIT_SECONDS", 0.05):
        assert confirm(game, REVISE, shown).status_code == 202
        decide(game, "ban", playerId="p2")
    assert "the decisions to take in" in eventually(lambda: cancellations(game))[0]
    assert game.top("solo:S7", limit=1)["entries"][0]["playerId"] == "p1"
    assert len(game.get(f"{SEASON}/revisions")["revisions"]) == 1


def test_cancelled_revision_leaves_the_correction_that_a_decision_is_owed(game, workers):
    end_season(game)
    decide(game, "invalidate", eventId="e1")
    shown = dry_run(game, REVISE)
    with workers.paused(), mock.patch.object(api, "WAIT_SECONDS", 0.05):
        assert confirm(game, REVISE, shown).status_code == 202
        decide(game, "ban", playerId="p2", correctFinal=True)
    eventually(lambda: winners(game) == ["p1", "p3"])
    assert cancellations(game)
