"""Which faults come when. The seed alone decides it."""

import random

from tests.faults import data_faults, process_faults, redis_faults, redis_set_faults, restores
from tests.faults.fault import Fault

_BESIDE_REDIS = [*process_faults.FAULTS, *data_faults.FAULTS, *restores.FAULTS]
FAULTS = [*redis_faults.FAULTS, *_BESIDE_REDIS]
# Beside a cluster there is still the install's own Redis. A Sentinel set takes its place.
FAULTS_BY_REDIS = {
    "single": FAULTS,
    "cluster": [*redis_set_faults.OF_CLUSTER, *FAULTS],
    "sentinel": [*redis_set_faults.OF_SENTINEL, *_BESIDE_REDIS],
}


def episodes(chance: random.Random, kinds: list[Fault], count: int) -> list[list[Fault]]:
    """Groups of one to three faults that strike together. The kinds come equally often."""
    deck = []
    while len(deck) < count:
        deck += chance.sample(kinds, min(len(kinds), count - len(deck)))
    groups = []
    while deck:
        size, group = chance.choice([1, 2, 2, 3, 3]), []
        for fault in deck[: len(kinds)]:
            if len(group) < size and not any(fault.needs & other.needs for other in group):
                group.append(fault)
                deck.remove(fault)
        groups.append(group)
    return groups
