"""Competition and dense ranks, from every source that a read can have."""

from contextlib import contextmanager
from unittest import mock

import pytest

from boards.reads.sources.redis_index import IndexReader
from tests.support import stores
from tests.support.client import problem_of
from tests.support.seasons import end_season, start_season
from tests.support.waiting import eventually

SCORES = {"a": 101, "b": 100, "c": 100, "d": 99, "e": 0, "f": 0, "g": 0, "h": -5}
RANKS = {
    "competition": [1, 2, 2, 4, 5, 5, 5, 8],
    "dense": [1, 2, 2, 3, 4, 4, 4, 5],
}
AT = "2026-10-02T00:00:00Z"


def ranks(answer, field="rank"):
    return [(entry["playerId"], entry[field]) for entry in answer["entries"]]


def play(game, ranking, **rules):
    start_season(game, ranking=ranking, **rules)
    game.fill([game.event(*each, AT) for each in SCORES.items()], "solo:S7")


@contextmanager
def read_from(game, where):
    if where == "results":
        end_season(game, "archived")
        yield
    elif where == "standings":
        with mock.patch.object(IndexReader, "read", mock.AsyncMock(return_value=None)):
            yield
    else:
        with stores.as_if_large():
            eventually(lambda: game.read("solo:S7", "top").status_code == 200)
            assert stores.layout_of(game).is_split == (where == "shards")
            yield


@pytest.mark.parametrize(
    ("ranking", "where"),
    [
        (ranking, where)
        for ranking in ("competition", "dense")
        for where in ("index", "shards", "standings", "results")
        if (ranking, where) != ("dense", "shards")
    ],
)
def test_every_read_gives_the_same_shared_ranks(game, ranking, where):
    play(game, ranking, shards=3 if where == "shards" else 1)
    game.befriend("g", "b", "c", "f", "h")
    expected, board = list(zip(SCORES, RANKS[ranking], strict=True)), "solo:S7"
    with read_from(game, where):
        for limit in (1, 2, 3, 4):
            pages = game.pages(board, limit=limit)
            assert [each for page in pages for each in ranks(page)] == expected
            back = game.pages(board, first=pages[-1], follow="previousCursor", limit=limit)
            assert [each for page in back[::-1] for each in ranks(page)] == expected
        for first in (*range(1, 11), 10**12):
            later = [each for each in expected if each[1] >= first]
            assert ranks(game.top(board, fromRank=first, limit=3)) == later[:3]
        assert ranks(game.top(board, fromPlace=6, limit=9)) == expected[5:]
        for place, (player, rank) in enumerate(expected):
            for accuracy in ("exact", "approximate"):
                answer = game.rank(player, board, accuracy=accuracy)
                assert (answer["entry"]["rank"], answer["percentile"]) == (rank, 100 * rank / 8)
            around = game.around(player, board, radius=1)
            assert ranks(around) == expected[max(place - 1, 0) : place + 2]
        friends = game.friends(board, playerId="g")
        among = {"competition": [1, 1, 3, 3, 5], "dense": [1, 1, 2, 2, 3]}[ranking]
        assert ranks(friends) == list(zip("bcfgh", among, strict=True))
        assert ranks(friends, "boardRank") == [each for each in expected if each[0] in "bcfgh"]
        assert game.friends(board, playerId="g", limit=1)["me"] == friends["entries"][3]


def test_dense_ranking_with_shards_is_refused(game):
    refused = game.call("PUT", "modes/solo", {"policy": "highest", "ranking": "dense", "shards": 2})
    assert problem_of(refused) == (400, "invalid_request", "shards")


def test_ranking_changes_only_until_there_is_a_score(game):
    game.mode(ranking="dense")
    assert game.top()["entries"] == []
    game.mode(ranking="competition")
    assert [game.submit(each, 5)["standings"][0]["rank"] for each in "ab"] == [1, 1]
    refused = game.call("PUT", "modes/solo", {"ranking": "dense"})
    assert problem_of(refused)[:2] == (409, "state_conflict")
