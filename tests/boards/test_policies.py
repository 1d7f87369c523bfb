"""What every registered policy must obey."""

import copy
import functools
import random
from datetime import timedelta

import pytest

from boards.policies import POLICIES
from boards.ranking.ordering import Ordering
from tests.scoring.history.played import LONG_AGO


@pytest.mark.parametrize("name", POLICIES)
def test_events_merge_alike_in_any_order_and_grouping(name):
    chance = random.Random(name)
    policy = POLICIES[name](Ordering([POLICIES[name].fixed_order or "desc"]), decimals=0)
    for _ in range(200):
        events = [
            policy.of_event(
                [chance.randint(-2, 2)],
                LONG_AGO + timedelta(hours=chance.randrange(3)),
                f"e{number}",
                f'{{"number":{number}}}',
            )
            for number in range(chance.randint(2, 8))
        ]
        untouched = copy.deepcopy(events)
        parts = list(events)
        while len(parts) > 1:
            chance.shuffle(parts)
            parts.append(policy.merge(parts.pop(), parts.pop()))
        assert parts == [functools.reduce(policy.merge, events)]
        assert events == untouched
