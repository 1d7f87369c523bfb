"""Holds the ties that an index keeps for dense ranks against its members.

One script writes both and one reads both, so a difference is a fault even while scores arrive.
"""

from boards.ranking.index import Layout
from boards.ranking.ordering import TIME_LENGTH
from foundation.stores.redis import Script

_CHECK = Script(__file__, "ties")

TIES_PER_SCRIPT = 250


def wrong_count(layout: Layout, key_length: int, after: bytes, most: int) -> int:
    """Among about so many that follow a member's tie, or from the start if `after` is empty."""
    length, wrong = key_length - TIME_LENGTH, 0
    keys, last = [layout.members_key, layout.ties_key], [after[:length]]
    while layout.keeps_ties and last and most > 0 and not wrong:
        wrong, *last = _CHECK(keys, [length, last[0], min(most, TIES_PER_SCRIPT)])
        most -= TIES_PER_SCRIPT
    return wrong
