"""Many players, the rank for a score, the distribution, and a player's boards."""

from decimal import Decimal
from unittest import mock

import pytest

from boards.reads import distribution
from boards.reads.sources import final_results, redis_index
from tests.support import stores
from tests.support.client import ANONYMOUS, ids, problem_of
from tests.support.seasons import end_season, every_page, start_season
from tests.support.sharded import await_shards
from tests.support.waiting import eventually

LOWEST, HIGHEST = -(2**63), 2**63 - 1
TIME = [{"name": "time", "order": "asc"}]


def bars(answer):
    return [(bar["minScore"], bar["maxScore"], bar["count"]) for bar in answer["histogram"]]


def quantiles(answer):
    return [each["score"] for each in answer["quantiles"]]


def fill(game, scores):
    game.fill([game.event(f"p{number}", score) for number, score in enumerate(scores)])


def from_each_source(game, check, board="solo:S7"):
    def from_index_alone():
        with stores.as_if_large():
            eventually(lambda: game.read(board, "top").status_code == 200)
            check()

    from_index_alone()
    distribution._last_results.clear()
    with mock.patch.object(redis_index.IndexReader, "read", return_value=None):
        check()
    game.put("modes/solo", {"shards": 3})
    eventually(lambda: game.top(board) and stores.layout_of(game).is_split)
    distribution._last_results.clear()
    from_index_alone()
    end_season(game, "archived")
    eventually(lambda: game.top(board)["seasonState"] == "archived")
    check()


@pytest.mark.parametrize(
    ("rules", "ranks", "ranks_for"),
    [
        ({"order": "desc"}, [2, 3, 5], [1, 2, 4, 5, 6]),
        ({"order": "asc", "ranking": "competition"}, [1, 2, 2], [6, 2, 2, 5, 1]),
    ],
)
def test_every_source_gives_the_same_answers(game, rules, ranks, ranks_for):
    start_season(game, decimals=2, tiebreaks=TIME, **rules)
    sent = {"a": ("9.99", 1), "b": ("5", -1), "c": ("5", -1), "d": ("5", 7), "e": ("-0.01", 0)}
    game.fill([game.event(who, score, tiebreaks=[time]) for who, (score, time) in sent.items()])
    asked = [("10", [9]), ("5", [-2]), ("5", [-1]), ("5", []), ("-0.02", [])]
    best_first = [Decimal("9.99"), 5, Decimal("-0.01")][:: 1 if rules["order"] == "desc" else -1]

    def check():
        found = game.players(["e", "c", "nobody", "b", "c"], "solo:S7")["entries"]
        assert [entry["rank"] for entry in found] == ranks
        assert [game.rank_for(score, "solo:S7", tiebreaks=t) for score, t in asked] == ranks_for
        spread = game.distribution("solo:S7", percentiles=[20, 21, 100], bars=3)
        assert quantiles(spread) == best_first
        cent = Decimal("0.01")
        assert bars(spread) == [(-cent, -cent, 1), (0, 5 - cent, 0), (5, 10 - cent, 4)]
        [standing] = game.get("players/d/standings")["standings"]
        assert (standing["rank"], standing["percentile"], standing["tiebreaks"]) == (4, 80, [7])

    from_each_source(game, check)


def test_extremes_of_64_bits_are_exact_from_every_source(game):
    start_season(game)
    fill(game, [HIGHEST, HIGHEST - 1, 0, LOWEST, LOWEST])

    def check():
        spread = game.distribution("solo:S7", percentiles=[0, 40, 100], bars=2)
        assert quantiles(spread) == [HIGHEST, HIGHEST - 1, LOWEST]
        assert bars(spread) == [(LOWEST, -1, 2), (0, HIGHEST, 3)]
        assert spread["histogram"][0]["minScoreText"] == str(LOWEST)
        assert [game.rank_for(each, "solo:S7") for each in (HIGHEST, LOWEST)] == [2, 6]

    from_each_source(game, check)


@pytest.mark.parametrize("ranking", ["competition", "dense"])
def test_searches_of_a_long_board_agree_from_every_source(game, ranking):
    start_season(game, ranking=ranking)
    fill(game, [number // 3 * 2 for number in range(600)])
    cursor = game.top("solo:S7", fromPlace=400, limit=1)["nextCursor"]
    game.submit("p198", 1000)  # The cursor's own entry moves away, so it must be searched for.
    scores = [1000, *(number // 3 * 2 for number in range(600) if number != 198)]
    counted = set(scores) if ranking == "dense" else scores

    def check():
        for score in (-1, 0, 1, 131, 132, 397, 398, 1001):
            assert game.rank_for(score, "solo:S7") == 1 + sum(each > score for each in counted)
        for low, high, count in bars(game.distribution("solo:S7", bars=100)):
            assert count == sum(low <= each <= high for each in scores)
        assert ids(game.top("solo:S7", cursor=cursor, limit=3)) == ["p199", "p200", "p195"]

    eventually(lambda: game.top("solo:S7")["entries"][0]["score"] == 1000)
    if ranking == "competition":
        from_each_source(game, check)
    else:  # Dense ranks cannot be sharded.
        end_season(game, "archived")
        check()


def test_distribution_follows_a_board_from_empty_through_a_tie(game):
    game.mode()
    empty = game.distribution()
    assert (empty["quantiles"], empty["histogram"], game.rank_for(5)) == ([], [], 1)
    fill(game, [7] * 30)
    tied = game.distribution()
    assert (set(quantiles(tied)), bars(tied)) == ({7}, [(7, 7, 30)])
    game.submit("p0", 1000)
    assert bars(game.distribution(bars=3)) == [(7, 499, 29), (500, 999, 0), (1000, 1000, 1)]
    assert len(game.distribution()["histogram"]) == 11


def test_quantiles_are_exact_deep_in_a_sharded_board(game):
    game.mode(shards=4)
    fill(game, range(1000))
    await_shards(game, 4)
    with stores.as_if_large():
        spread = game.distribution(bars=10)
    assert quantiles(spread) == [999, 990, 950, 900, 750, 500, 250, 100, 0]
    assert bars(spread) == [(start, start + 99, 100) for start in range(0, 1000, 100)]


def test_hidden_players_are_left_out_of_a_list_of_ids(game):
    game.mode(public=True)
    game.player("p1", visibility="private")
    game.player("p2", visibility="friends")
    fill(game, [3, 2, 1])
    asked = ["p2", "p1", "p0"]
    assert ids(game.players(asked)) == ["p0", "p1", "p2"]
    assert ids(game.players(asked, by=game.token("p1"))) == ["p0", "p1"]
    assert ids(game.players(asked, by=ANONYMOUS)) == ["p0"]


def test_bad_parameters_are_named(game):
    game.mode(policy="fastest", tiebreaks=TIME)
    for read, field, params in [
        ("players", "ids", {}),
        ("players", "ids", {"ids": list(range(101))}),
        ("players", "ids", {"ids": ["a", "\0"]}),
        ("rank-for", "score", {}),
        ("rank-for", "score", {"score": "NaN"}),
        ("rank-for", "score", {"score": 0}),
        ("rank-for", "score", {"score": "1.5"}),
        ("rank-for", "score", {"score": 2**63}),
        ("rank-for", "tiebreaks", {"score": 1, "tiebreaks": "1,2"}),
        ("distribution", "bars", {"bars": 1}),
        ("distribution", "percentiles[0]", {"percentiles": 101}),
    ]:
        assert problem_of(game.read("solo", read, **params)) == (400, "invalid_request", field)
    refused = game.call("GET", "players/ava/standings", cursor="1.x")
    assert problem_of(refused) == (400, "invalid_request", "cursor")


def test_standings_page_from_the_present_into_the_archives(game):
    start_season(game, scopes=["eu"])
    game.mode("duo")
    game.player("ava", visibility="private")
    game.submit("ben", 9)
    game.submit("ava", 5, scopeId="eu", metadata={"car": "red"})
    game.submit("ava", 1, modeId="duo")
    end_season(game, "archived")
    token = game.token("ava")

    with mock.patch.object(final_results, "read", side_effect=AssertionError("a query a board")):
        found = every_page(game, "players/ava/standings", "standings", limit=1, by=token)

    shown = [(each["boardId"], each["seasonState"], each["rank"]) for each in found]
    assert shown[0] == (f"{game.id}:duo:all-time:global", "open", 1)
    assert sorted(shown[1:]) == [
        (f"{game.id}:solo:S7:eu", "archived", 1),
        (f"{game.id}:solo:S7:global", "archived", 2),
    ]
    assert found[-1]["metadata"] == {"car": "red"}
    assert len(game.get("players/ava/standings", modeId="solo")["standings"]) == 2
    assert game.get("players/nobody/standings") == {"standings": [], "nextCursor": None}
