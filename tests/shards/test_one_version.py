"""Whatever the writer is doing, an answer is what the board held at the version that it names."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import pytest

from boards.reads.sources import shard_calls
from scoring.indexing import advance
from tests.support import stores
from tests.support.client import problem_of
from tests.support.moderating import decide
from tests.support.sharded import Versions, apply_now, events_of, root_held_back, sharded, shown
from tests.support.waiting import eventually

PLAYERS = [f"p{number}" for number in range(600)]
FRIENDS = [*PLAYERS[:30], "newcomer"]


@pytest.fixture
def board(game):
    sharded(game, {player: number % 97 for number, player in enumerate(PLAYERS)})
    game.befriend(*FRIENDS)
    with stores.as_if_large():
        yield game


def reshuffle(chance, count):
    return {player: chance.randrange(97) for player in chance.sample(PLAYERS, count)}


def read_each_kind(game, chance):
    """Each answer, with what picks its entries out of the board's, given the versions."""
    rank, player = chance.randint(20, len(PLAYERS) - 40), chance.choice(PLAYERS)
    page = game.top(fromRank=rank, limit=15)

    def place(board):
        return next((rank - 1 for rank, each, _ in board if each == player), len(board) + 9)

    def after(board, versions, version):
        return board[versions.count_before(version, page["rankingVersion"], rank + 14, b"\xff") :]

    def before(board, versions, version):
        return board[: versions.count_before(version, page["rankingVersion"], rank)]

    return [
        (page, lambda board, *_: board[rank - 1 :][:15]),
        (game.top(limit=40), lambda board, *_: board[:40]),
        (game.top(cursor=page["nextCursor"]), lambda *known: after(*known)[:10]),
        (game.top(cursor=page["previousCursor"]), lambda *known: before(*known)[-10:]),
        (game.rank(player), lambda board, *_: board[place(board) :][:1]),
        (game.around(player), lambda board, *_: board[max(place(board) - 4, 0) : place(board) + 5]),
        (game.friends(playerId="p0"), lambda board, *_: [e for e in board if e[1] in FRIENDS]),
    ]


def wrong_among(game, reads):
    versions, wrong = Versions(game), []
    for answer, pick in reads:
        version = answer["rankingVersion"]
        board = versions.entries(version)
        entries = shown(answer["entries"] if "entries" in answer else [answer["entry"]])
        if (entries, answer["playerCount"]) != (pick(board, versions, version), len(board)):
            wrong.append(answer)
    return wrong


@contextmanager
def heavy_writes(game):
    """The root lingers a little behind the shards, so that many reads fall in between."""
    done, move_root = threading.Event(), advance._ADVANCE_ROOT

    def lingering(*arguments):
        time.sleep(0.02)
        return move_root(*arguments)

    def write():
        chance = random.Random(1)
        while not done.is_set():
            game.batch(events_of(game, reshuffle(chance, 100)), wait="true")

    with mock.patch.object(advance, "_ADVANCE_ROOT", lingering), ThreadPoolExecutor(1) as thread:
        writing = thread.submit(write)
        try:
            yield
        finally:
            done.set()
        writing.result()


def test_answers_under_heavy_writes_are_each_of_one_version(board):
    chance, reads = random.Random(2), []

    def has_seen_many_versions():
        reads.extend(read_each_kind(board, chance))
        return len({answer["rankingVersion"] for answer, _ in reads}) > 15

    with (
        mock.patch.object(shard_calls, "Undo", wraps=shard_calls.Undo) as undone,
        heavy_writes(board),
    ):
        eventually(has_seen_many_versions, seconds=40)
    assert undone.called
    assert wrong_among(board, reads) == []


def test_control_without_the_undoing_mixes_versions(board):
    chance = random.Random(2)
    with (
        mock.patch.object(shard_calls, "Undo", return_value=shard_calls.Undo([])),
        heavy_writes(board),
    ):
        assert eventually(lambda: wrong_among(board, read_each_kind(board, chance)), seconds=40)


def test_shards_that_ran_ahead_answer_for_the_root(board, workers):
    chance, version = random.Random(3), board.top()["rankingVersion"]
    with workers.paused(), root_held_back():
        for _ in range(3):
            apply_now(board, reshuffle(chance, 400) | {"newcomer": chance.randrange(97)})
        decide(board, "ban", playerId="p1")
        reads = [read for _ in range(8) for read in read_each_kind(board, chance)]
        assert board.rank("newcomer")["entry"] is None
        assert board.rank("p1")["entry"]["score"] == 1
    assert {answer["rankingVersion"] for answer, _ in reads} == {version}
    assert wrong_among(board, reads) == []
    eventually(lambda: board.rank("p1")["entry"] is None)
    assert wrong_among(board, read_each_kind(board, chance)) == []


def test_version_that_the_shards_have_forgotten_is_refused(board, workers):
    with workers.paused(), root_held_back():
        for score in range(65):
            apply_now(board, {"p0": 100 + score})
        assert problem_of(board.read("solo", "players/p5/rank")) == (503, "board_rebuilding")
    eventually(lambda: shown([board.rank("p0")["entry"]]) == [(1, "p0", 164)])
