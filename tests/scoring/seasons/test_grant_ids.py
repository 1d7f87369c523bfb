"""A prize has one ID, and an ID one prize."""

import pytest

from boards.models import Game, Player
from tests.moderation.calls import erase
from tests.support.client import body_of
from tests.support.seasons import SEASON, end_season, every_page, revise, start_season
from tests.support.waiting import eventually

PLAYERS = ["ava", "ben", "cy", "zoë"]
TIERS = [
    {"id": "gold", "toRank": 1},
    {"id": "silver", "toRank": 4},
    {"id": "best-team", "scope": "teams", "toRank": 2},
    {"id": "in-a-group", "scope": "league", "toRank": 2},
]


def play(game, players):
    """Each has the same score and team, whatever their order."""
    schedule = {"every": "manual", "rewards": TIERS, "league": {"tiers": ["a"], "groupSize": 2}}
    game.mode(schedules=[schedule], teams={})
    game.put(SEASON, {"startsAt": "2026-10-01T00:00:00Z"})
    for player in players:
        place = PLAYERS.index(player)
        game.submit(player, 100 - place, teamId=f"team{place // 2}", eventId=game.id + player)
    end_season(game)


def grants(game):
    return every_page(game, f"{SEASON}/rewards", "rewards")


def ids_by_prize(game):
    return {
        (each["tierId"], each["playerId"] or each["teamId"]): each["grantId"]
        for each in grants(game)
    }


@pytest.fixture
def restored(game, new_game):
    """As after restoring a backup from before the mode: only the game's secret is the same."""
    copy = new_game()
    Game.objects.filter(slug=copy.id).update(secret=Game.objects.get(slug=game.id).secret)
    return copy


def test_events_resent_in_another_order_give_the_same_ids(game, restored):
    play(game, PLAYERS)
    play(restored, PLAYERS[::-1])
    groups = [
        {each["scopeId"] for each in own.get("players/ava/rewards")["rewards"]} - {"global"}
        for own in (game, restored)
    ]
    assert groups == [{"league-a-1"}, {"league-a-2"}]
    assert ids_by_prize(restored) == ids_by_prize(game)
    assert len(set(ids_by_prize(game).values())) == len(grants(game)) == 10


def test_player_who_was_erased_and_came_back_has_the_same_ids_after_a_restore(game, restored):
    game.player("ava", name="Before")
    erase(game, "ava")
    play(game, PLAYERS)
    play(restored, PLAYERS)
    assert ids_by_prize(restored) == ids_by_prize(game)


def test_ids_survive_erasure_and_only_a_player_on_a_final_board_leaves_a_hash(game):
    play(game, PLAYERS)
    game.player("bystander", name="Never played")
    before = grants(game)
    for player in ("ava", "bystander"):
        erase(game, player)
    revise(game)
    after = grants(game)
    assert [each["grantId"] for each in after] == [each["grantId"] for each in before]
    assert "ava" not in [each["playerId"] for each in after]
    assert Player.objects.filter(game__slug=game.id, winner_hash__isnull=False).count() == 1


def test_mode_that_is_deleted_and_made_again_gives_new_ids(game):
    seen = set()
    for _ in range(3):
        start_season(game, TIERS[:1])
        game.submit("ava", 1)
        end_season(game)
        seen.add(grants(game)[0]["grantId"])
        body_of(game.call("DELETE", "modes/solo", confirm="solo"))
        eventually(lambda: game.call("GET", "modes/solo").status_code == 404)
    assert len(seen) == 3


def test_id_is_the_same_in_every_release(game):
    Game.objects.filter(slug=game.id).update(secret=b"k" * 32)
    start_season(game, TIERS[:1])
    game.submit("zoë", 1)
    end_season(game)
    assert grants(game)[0]["grantId"] == "grant_a42aa770c13773564e5946fb863449db"
