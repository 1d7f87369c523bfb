"""No message is 20 KB or more."""

import json
from datetime import UTC, datetime

import pytest

from boards.models import Game, Revision
from scoring.webhooks.messages import announce
from tests.scoring.webhooks.owing import deliveries
from tests.support.moderating import decide
from tests.support.receiver import receiving, status
from tests.support.seasons import SEASON, end_season, every_page, revise, start_season
from tests.support.waiting import eventually

LARGE_REWARD = {"note": "é" * 1_000}
LONG_REASON = "🂡" * 1_000


def tiers(tier_id):
    return [{"id": tier_id * 64, "topPercent": 100, "reward": LARGE_REWARD}]


def fill(game, count):
    """A quotation mark takes two bytes in JSON."""
    game.fill([game.event(f"{number:03}" + '"' * 125, -number) for number in range(count)])


def all_sent(game, receiver):
    eventually(lambda: not deliveries(game, state="pending"))
    assert max(len(each.content) for each in receiver.received) < 20_000
    return receiver.received


def gathered(messages, field):
    return [grant for each in messages for grant in each.data.get(field, [])]


@pytest.fixture
def receiver():
    with receiving() as running:
        yield running


def test_grants_are_shared_out_by_bytes_and_stay_in_order(game, receiver):
    start_season(game, tiers("a"))
    fill(game, 30)
    receiver.subscribe(game, enabled=False)
    end_season(game)
    first = every_page(game, f"{SEASON}/rewards", "rewards")
    game.put("modes/solo", {"schedules": [{"every": "manual", "rewards": tiers("b")}]})
    revise(game, useCurrentRewards=True, reason=LONG_REASON)
    game.put("webhooks/main", {"enabled": True})

    received = all_sent(game, receiver)
    assert gathered(received, "grants") == gathered(received, "revoked") == first
    assert gathered(received, "granted") == every_page(game, f"{SEASON}/rewards", "rewards")
    assert [each.type for each in received[3:]] == [
        *["rewards.granted"] * 5,
        "season.revised",
        *["rewards.revised"] * 9,
    ]
    assert len({each.id for each in received}) == len(received)
    assert len({json.loads(each.content)["timestamp"] for each in received[2:8]}) == 1


def test_page_that_an_earlier_release_stored_is_split_and_a_refused_part_is_resent_alone(game):
    start_season(game, tiers("a"))
    fill(game, 20)
    end_season(game)
    revision = Revision.objects.get(season__mode__game__slug=game.id)
    with receiving(status(500)) as receiver:
        receiver.subscribe(game)
        page = {"revision": revision.id, "offset": 0}
        announce(Game.objects.get(slug=game.id).id, "rewards.granted", [page], datetime.now(UTC))
        refused, *_ = receiver.wait_for(3)
        game.call("POST", f"webhooks/main/deliveries/{refused.id}/resend")
        _, second, third, again = all_sent(game, receiver)[:4]
    assert (again.id, again.content) == (refused.id, refused.content)
    assert gathered([again, second, third], "grants") == game.get(f"{SEASON}/rewards")["rewards"]


def test_long_list_of_skipped_boards_is_cut_short_and_says_so(game, receiver):
    scopes = [f"{number:03}" + "s" * 61 for number in range(250)]
    start_season(game, scopes=scopes)
    game.fill([game.event("ava", 1, scopeId=scope) for scope in scopes])
    end_season(game)
    receiver.subscribe(game, types=["decision.made"])
    ban = decide(game, "ban", playerId="ava", reason=LONG_REASON)
    decide(game, "ban", playerId="ben")
    long, short = (each.data for each in all_sent(game, receiver))
    listed = long["skippedFinalBoards"]
    assert long["truncated"] is True
    assert 100 < len(listed) < 250
    assert listed == ban["skippedFinalBoards"][: len(listed)]
    assert "truncated" not in short


def test_long_list_of_cases_in_a_bulk_decision_is_cut_short(game, receiver):
    receiver.subscribe(game, types=["decisions.bulk"])
    case_ids = list(range(10**18, 10**18 + 1_000))
    stored = {"bulkId": 1, "reason": LONG_REASON, "selection": {"caseIds": case_ids}}
    announce(Game.objects.get(slug=game.id).id, "decisions.bulk", [stored], datetime.now(UTC))
    (message,) = all_sent(game, receiver)
    listed = message.data["selection"]["caseIds"]
    assert (message.data["truncated"], listed) == (True, case_ids[: len(listed)])
    assert len(listed) > 500
