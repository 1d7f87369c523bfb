"""The order and the policies, on inputs small enough to check by eye."""

import itertools
from decimal import Decimal

import pytest

from scoring import tasks
from tests.support import stores
from tests.support.client import ids, problem_of, scores
from tests.support.story import STORY, at
from tests.support.waiting import eventually


def tell_story(game, order=STORY, mode="solo"):
    game.mode(mode, schedules=[{"every": "manual"}])
    game.put(f"modes/{mode}/seasons/S7", {"startsAt": "2026-10-01T00:00:00Z", "endsAt": None})
    for player, score, clock in order:
        game.submit(player, score, at(clock), modeId=mode, seasonId="S7")


@pytest.fixture(params=["index", "standings"])
def source(request, workers):
    """Calling it makes reads come from that source alone until the test ends."""

    def use(game):
        game.settle()
        if request.param == "index":
            context = stores.as_if_large()
            context.__enter__()
            eventually(lambda: game.read("solo", "top").status_code == 200)
        else:
            context = workers.paused(tasks.repair, tasks.patrol)
            context.__enter__()
            stores.redis.client().delete(*stores.index_keys(game))
        request.addfinalizer(lambda: context.__exit__(None, None, None))

    return use


def test_story_ranks_the_same_in_any_order(game):
    for number, order in enumerate(list(itertools.permutations(STORY))[::23]):
        tell_story(game, order, f"m{number}")
        top = game.top(f"m{number}:S7")
        assert top["boardId"] == f"{game.id}:m{number}:S7:global"
        assert ids(top) == ["ava", "ben", "chloe", "dev", "eli"]
        assert [entry["rank"] for entry in top["entries"]] == [1, 2, 3, 4, 5]


def test_later_tie_ranks_behind_earlier_ones(game):
    tell_story(game)
    game.submit("eli", 9500, at("10:06"))
    assert ids(game.top()) == ["ava", "ben", "chloe", "eli", "dev"]


def test_late_lower_score_keeps_best(game):
    tell_story(game)
    game.submit("dev", 9700, at("10:05"))
    game.submit("dev", 9200, at("10:04"))
    assert game.rank("dev")["entry"] == {
        "rank": 2,
        "playerId": "dev",
        "name": None,
        "country": None,
        "score": 9700,
        "achievedAt": at("10:05"),
    }
    assert game.rank("dev")["percentile"] == 40


def test_cumulative_counts_a_repeated_event_once(game):
    game.mode(policy="cumulative")
    game.submit("ava", 100)
    fifty = game.event("ava", 50)
    game.show(fifty)
    assert game.show(fifty)["duplicate"] is True
    assert scores(game.top()) == [("ava", 150)]


@pytest.mark.parametrize(
    ("policy", "events", "expected"),
    [
        ("highest", [(5, "10:02"), (5, "10:01"), (4, "10:00")], (5, "10:01")),
        ("fastest", [(5, "10:00"), (4, "10:02"), (4, "10:03")], (4, "10:02")),
        ("latest", [(9, "10:00"), (1, "10:02"), (5, "10:01")], (1, "10:02")),
        ("cumulative", [(5, "10:00"), (-5, "10:01"), (0, "10:02")], (0, "10:01")),
        ("cumulative", [(0, "10:01"), (0, "10:00"), (0, "10:02")], (0, "10:00")),
    ],
)
def test_standing_does_not_depend_on_arrival_order(game, policy, events, expected):
    game.mode(policy=policy)
    for number, order in enumerate(itertools.permutations(events)):
        for score, clock in order:
            standing = game.submit(f"p{number}", score, at(clock))["standings"][0]
        assert (standing["score"], standing["achievedAt"]) == (expected[0], at(expected[1]))


def test_latest_breaks_a_tie_in_time_by_event_id(game):
    game.mode(policy="latest")
    for event_id, score in [("b", 2), ("é", 3), ("z", 1)]:
        game.submit("ava", score, at("10:00"), eventId=event_id)
    assert scores(game.top()) == [("ava", 3)]


def test_zero_and_negative_scores_are_ranked(game, source):
    game.mode()
    extremes = [("max", 2**63 - 1), ("zero", 0), ("minus", -5), ("min", -(2**63))]
    game.fill([game.event(*each) for each in extremes])
    source(game)
    assert scores(game.top()) == extremes


def test_tiebreak_columns_come_from_one_event(game):
    game.mode(tiebreaks=[{"name": "timeMs", "order": "asc"}])
    for score, time_ms in [(100, 62), (100, 58), (90, 10)]:
        game.submit("ava", score, tiebreaks=[time_ms])
    game.submit("ben", 100, tiebreaks=[57])
    entries = game.top()["entries"]
    assert [(each["score"], each["tiebreaks"]) for each in entries] == [(100, [57]), (100, [58])]


def test_total_is_exact_until_it_would_overflow(game):
    game.mode(policy="cumulative", scopes=["eu"])
    game.submit("ava", 2**31 - 1)
    game.submit("ava", 2**53 + 2)
    total = 2**31 + 2**53 + 1
    refused = game.submit("ava", 2**63 - total, scopeId="eu", eventId="too-much")
    assert (refused["status"], refused["reason"]) == ("rejected", "score_overflow")
    assert game.get("events/too-much")["reason"] == "score_overflow"
    entry = game.rank("ava")["entry"]
    assert (entry["score"], entry["scoreText"]) == (total, str(total))
    assert game.top("solo:all-time:eu")["entries"] == []


def test_decimals_are_exact_and_never_rounded(game):
    game.mode(policy="cumulative", decimals=2)
    game.submit("ava", 0.10)
    game.submit("ava", "0.20")
    assert '"score":0.30,' in game.read("solo", "top").text
    refused = game.post(game.event("ava", 0.125))
    assert problem_of(refused) == (400, "invalid_request", "score")
    assert "limit of 2" in refused.json()["detail"]
    assert scores(game.top()) == [("ava", Decimal("0.30"))]


def test_full_tie_is_broken_by_the_bytes_of_the_id(game, source):
    game.mode()
    game.fill([game.event(each, 1, at("10:00")) for each in ["é", "ab", "a", "B", "a b"]])
    source(game)
    expected = ["B", "a", "a b", "ab", "é"]
    assert ids(game.top()) == expected
    assert [game.rank(each)["entry"]["rank"] for each in expected] == [1, 2, 3, 4, 5]
    assert [ids(page) for page in game.pages(limit=1)] == [[each] for each in expected]


@pytest.mark.parametrize("limit", [1, 2, 3, 4])
def test_ranks_are_the_same_at_every_page_size(game, source, limit):
    game.mode()
    game.fill([game.event(f"p{n}", score) for n, score in enumerate([101, 100, 100, 99])])
    source(game)
    entries = [entry for page in game.pages(limit=limit) for entry in page["entries"]]
    assert [(each["rank"], each["score"]) for each in entries] == [
        (1, 101),
        (2, 100),
        (3, 100),
        (4, 99),
    ]


@pytest.fixture
def twenty(game, source):
    game.mode()
    game.fill([game.event(f"p{rank:02}", 100 - rank) for rank in range(1, 21)])
    source(game)
    return game


def test_around_is_clipped_at_the_ends_and_not_shifted(twenty):
    assert ids(twenty.around("p01")) == ["p01", "p02", "p03", "p04", "p05"]
    assert ids(twenty.around("p20")) == ["p16", "p17", "p18", "p19", "p20"]
    assert ids(twenty.around("p10", radius=1)) == ["p09", "p10", "p11"]
    assert ids(twenty.around("nobody")) == []
    assert twenty.rank("nobody")["entry"] is None


def test_paging_back_gives_the_same_pages(twenty):
    forward = twenty.pages(limit=6)
    back = twenty.pages(first=forward[-1], follow="previousCursor", limit=6)
    assert [len(page["entries"]) for page in forward] == [6, 6, 6, 2]
    assert [page["entries"] for page in back[::-1]] == [page["entries"] for page in forward]
    assert forward[0]["previousCursor"] is None


def test_from_rank_starts_there(twenty):
    assert ids(twenty.top(fromRank=19)) == ["p19", "p20"]
    assert ids(twenty.top(fromRank=21)) == []
    assert len(twenty.top()["entries"]) == 10


def test_cursor_names_a_position_and_not_an_offset(game):
    game.mode()
    game.fill([game.event(name, score) for name, score in zip("abcd", (9, 8, 7, 6), strict=True)])
    cursor = game.top(limit=2)["nextCursor"]
    game.submit("newcomer", 100)
    game.submit("b", 50)
    following = game.top(limit=2, cursor=cursor)
    assert [(each["rank"], each["playerId"]) for each in following["entries"]] == [
        (4, "c"),
        (5, "d"),
    ]


def test_friends_far_down_the_board_are_ranked_from_one(game, source):
    game.mode()
    game.fill([game.event(f"p{rank}", 1000 - rank) for rank in range(1, 151)])
    game.befriend("p140", "p150", "p120", "never-played")
    source(game)
    answer = game.friends(by=game.token("p140"))
    assert [(each["rank"], each["boardRank"]) for each in answer["entries"]] == [
        (1, 120),
        (2, 140),
        (3, 150),
    ]
    limited = game.friends(playerId="p140", limit=1)
    assert (ids(limited), limited["me"]["rank"]) == (["p120"], 2)
    assert game.friends(playerId="never-played")["me"] is None


def test_repeated_friends_read_follows_the_list_and_the_board(game):
    game.mode()
    game.fill([game.event(player, score) for player, score in [("ava", 1), ("ben", 2), ("eli", 3)]])
    game.befriend("ava", "ben")
    assert ids(game.friends(playerId="ava")) == ids(game.friends(playerId="ava")) == ["ben", "ava"]
    game.befriend("ava", "eli")
    assert ids(game.friends(playerId="ava")) == ["eli", "ava"]
    game.submit("stranger", 9)
    assert [each["boardRank"] for each in game.friends(playerId="ava")["entries"]] == [2, 4]
    game.submit("eli", 10, playerName="Eli")
    first = game.friends(playerId="ava")["entries"][0]
    assert (first["boardRank"], first["score"], first["name"]) == (1, 10, "Eli")


def test_fraction_that_a_double_would_round_is_also_answered_as_text(game):
    game.mode(decimals=2)
    game.submit("ava", "80000000000000.01")
    assert game.top()["entries"][0]["scoreText"] == "80000000000000.01"
