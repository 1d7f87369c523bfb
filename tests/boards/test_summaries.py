"""A summary's arithmetic, against a sorted list, through histories that are hard on it."""

import random
from bisect import bisect_left
from datetime import UTC, datetime, timedelta

import pytest

from boards.ranking.ordering import Identity, Ordering
from boards.summaries.summary import END, GAPS, LEADERS_KEPT, START, Boundary, Changes, Summary

PLAYERS, ROUNDS, CHANGES_A_ROUND = 8_000, 16, 1_000
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)

# Each gives a player's new score, and the seconds after `LONG_AGO` at which they achieved it.
HISTORIES = {
    "anywhere": lambda chance, step: (chance.randrange(10**6), step),
    "behind one huge tie": lambda chance, step: (500_000, step),
    "in one tie and one instant": lambda chance, step: (500_000, 0),
    "ever higher": lambda chance, step: (10**6 + step, step),
    "in an ever narrower band": lambda chance, step: (chance.randrange(10**6 >> step // 900), step),
}


@pytest.mark.parametrize("ranking", ["ordinal", "competition"])
@pytest.mark.parametrize("history", HISTORIES)
def test_bound_stays_true_and_within_a_hundredth_with_no_new_count(history, ranking):
    chance, ordering = random.Random(1), Ordering(["desc"], ranking)

    def member(player, score, seconds):
        who = Identity(f"p{player}", "public", None, None)
        return ordering.member([score], LONG_AGO + timedelta(seconds=seconds), who)

    board = {n: member(n, chance.randrange(10**6), 0) for n in range(PLAYERS)}
    positions = sorted(map(ordering.position, board.values()))
    spaced = [Boundary(positions[n], n, n) for n in range(0, PLAYERS, PLAYERS // GAPS)]
    boundaries = [Boundary(START, 0, 0), *spaced, Boundary(END, PLAYERS, PLAYERS)]
    summary = Summary(ordering, 0, PLAYERS, positions[:LEADERS_KEPT], boundaries)

    for turn in range(ROUNDS):
        players = chance.sample(range(PLAYERS + 500), CHANGES_A_ROUND)
        removed = [ordering.position(board.pop(each)) for each in players if each in board]
        for step, player in enumerate(players[20:], turn * CHANGES_A_ROUND):
            board[player] = member(player, *HISTORIES[history](chance, step))
        changes = Changes(sorted(removed), sorted(board[each] for each in players[20:]))
        summary = summary.moved(turn, len(board), changes, None)

        members = sorted(board.values())
        assert summary.leaders == [*map(ordering.position, members[: len(summary.leaders)])]
        assert len(summary.boundaries) < 6 * GAPS
        for each in chance.sample(members, 200):
            ahead = bisect_left(members, ordering.tie(each) if ordering.shares_ranks else each)
            rank, bound = summary.estimate(each)
            assert abs(rank - ahead - 1) <= bound <= len(members) / 100
