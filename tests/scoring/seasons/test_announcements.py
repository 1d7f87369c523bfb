"""What a season tells a game's webhooks."""

import pytest

from scoring.webhooks import announcements
from tests.support.receiver import receiving
from tests.support.seasons import SEASON, end_season, every_page, revise, start_season


@pytest.fixture
def receiver(game):
    with receiving() as receiver:
        receiver.subscribe(game)
        yield receiver


def test_each_transition_is_announced_once_and_in_order(game, receiver):
    start_season(game)
    game.submit("ava", 1)
    end_season(game, until="archived")
    received = receiver.wait_for(5)
    assert [(each.type, each.data["state"]) for each in received] == [
        ("season.opened", "open"),
        ("season.closed", "closed"),
        ("season.review", "review"),
        ("season.finalized", "finalized"),
        ("season.archived", "archived"),
    ]
    assert received[3].data == {
        "gameId": game.id,
        "modeId": "solo",
        "seasonId": "S7",
        "state": "finalized",
        "startsAt": "2026-10-01T00:00:00Z",
        "endsAt": game.get(SEASON)["endsAt"],
        "revision": 1,
        "playerCount": 1,
        "checksum": game.get(f"{SEASON}/results")["checksum"],
    }


def test_rewards_and_their_revision_arrive_in_pages(game, receiver, monkeypatch):
    monkeypatch.setattr(announcements, "GRANTS_PER_PAGE", 2)
    start_season(game, [{"id": "gold", "toRank": 1}, {"id": "silver", "toRank": 5}])
    game.fill([game.event(f"p{n}", -n) for n in range(1, 9)])
    end_season(game)
    first = every_page(game, f"{SEASON}/rewards", "rewards")
    pages = [each.data["grants"] for each in receiver.wait_for(3, "rewards.granted")]
    assert pages == [first[:2], first[2:4], first[4:]]

    tiers = [{"id": "gold", "toRank": 2}, {"id": "silver", "toRank": 3}]
    game.put("modes/solo", {"schedules": [{"every": "manual", "rewards": tiers}]})
    revise(game, useCurrentRewards=True, reason="Fewer prizes")
    changes = [each.data for each in receiver.wait_for(2, "rewards.revised")]
    second = every_page(game, f"{SEASON}/rewards", "rewards")
    assert [grant for page in changes for grant in page["granted"]] == [second[1]]
    assert [grant for page in changes for grant in page["revoked"]] == [first[1], *first[3:]]
    (revised,) = receiver.of_type("season.revised")
    assert [revised.data[name] for name in ("revision", "reason", "changeCount")] == [
        2,
        "Fewer prizes",
        3,
    ]
