"""The client dates what its caller did not."""

from datetime import UTC, datetime

import time_machine
from flowrank_client import Event

from tests.support.client import scores


def rating(match, score):
    return Event(event_id=f"match-{match}", mode_id="rating", player_id="ava", score=score)


def test_events_of_one_clock_tick_are_dated_in_order(game, client, proxy):
    game.mode("rating", policy="latest")
    with client.submitter() as submitter, time_machine.travel(datetime.now(UTC), tick=False):
        client.submit(rating(8, 1400))
        submitter.add(rating(9, 1500))
        submitter.add(rating(10, 1620))
    game.settle("rating")
    assert scores(game.top("rating")) == [("ava", 1620)]
    assert b'"achievedAt"' in proxy.requests[0].body


def test_an_undated_event_may_be_handed_over_again(game, client):
    game.mode("rating", policy="latest")
    event = rating(1, 1500)
    with client.submitter() as submitter:
        receipts = [submitter.add(event).result(30), submitter.add(event).result(30)]
    receipts.append(client.submit(event))
    assert [receipt.duplicate for receipt in receipts] == [False, True, True]
