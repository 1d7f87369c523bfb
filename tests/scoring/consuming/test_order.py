from contextlib import closing
from time import time

import pytest

from tests.support.client import scores
from tests.support.kafka import PARTITIONS, Topic
from tests.support.waiting import eventually


@pytest.mark.long
def test_messages_of_one_millisecond_keep_their_order_through_a_restart(game, tmp_path):
    game.mode(policy="latest")
    stamp_ms = int(time() * 1000) - 1000
    with closing(Topic(game, tmp_path)) as topic:
        for matches in (["z", "y"], ["x"]):  # Their IDs sort against their order.
            for match in matches:
                events = [
                    game.event(f"p{n}", ord(match), eventId=f"{match}{n}")
                    for n in range(PARTITIONS)
                ]
                topic.send(*events, timestamp=stamp_ms)  # Each player keeps to a partition.
            consumer = topic.consume()
            eventually(lambda: topic.committed() == topic.sent, seconds=60)
            consumer.terminate()
            assert consumer.wait(timeout=30) == 0, consumer.log()
            game.settle()
            assert {score for _, score in scores(game.top())} == {ord(matches[-1])}
