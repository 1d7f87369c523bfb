"""A team of any size counts, and reading its roster costs others nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from boards.reads.sources import standings
from tests.support.client import ANONYMOUS, ids, problem_of, scores
from tests.support.live import Feed
from tests.support.moderating import decide
from tests.support.seasons import SEASON, end_season, start_season

RED = "solo:S7:team-red"


@pytest.fixture
def clans(game, monkeypatch):
    """Red is a large team, and one more member takes it past the limit."""
    monkeypatch.setattr(standings, "MAX_GROUP_SIZE", 1)
    monkeypatch.setattr(standings, "MAX_ROSTER_PLAYERS", 2)
    start_season(game, teams={}, public=True)
    results = [("ava", 3, "red"), ("ben", 2, "red"), ("dev", 1, "blue")]
    game.fill([game.event(player, score, teamId=team) for player, score, team in results])
    return game


def test_loading_a_large_roster_holds_up_no_small_one(clans, monkeypatch):
    loader = standings._large_rosters
    begun, freed, load = threading.Event(), threading.Event(), loader._load
    monkeypatch.setattr(
        loader, "_load", lambda boards: (begun.set(), freed.wait(60), load(boards))[2]
    )
    with ThreadPoolExecutor(1) as reader:
        large = reader.submit(clans.top, RED)
        try:
            assert begun.wait(15)
            assert ids(clans.top("solo:S7:team-blue")) == ["dev"]
        finally:
            freed.set()
        assert ids(large.result()) == ["ava", "ben"]


def test_roster_past_the_limit_is_refused_and_all_else_goes_on(clans):
    with closing(Feed(clans, "sse", RED)) as feed:
        feed.change()
        answer = clans.submit("cy", 1, teamId="red")
        assert feed.ending() == (409, "state_conflict")
    assert [each["boardId"].split(":")[3] for each in answer["standings"]] == ["global"]
    assert problem_of(clans.read(RED, "top")) == (409, "state_conflict")
    assert "over 2 members" in clans.call("GET", f"/boards/{clans.id}:{RED}", by=ANONYMOUS).text
    assert [each["scopeId"] for each in clans.get("players/cy/standings")["standings"]] == [
        "global"
    ]
    assert scores(clans.top("solo:S7:teams")) == [("red", 6), ("blue", 1)]

    decide(clans, "ban", playerId="cy")
    assert ids(clans.top(RED)) == ["ava", "ben"]
    clans.submit("eli", 0, teamId="red")
    end_season(clans)
    assert ids(clans.get(f"{SEASON}/results", scope="team-red")) == ["ava", "ben", "eli"]
