"""Turns away made-up keys together, so that a flood of them has one query running at a time."""

from boards.models import ApiKey
from foundation.stores.batching import Batcher
from foundation.stores.postgres import lookups

# The digests of keys that were once issued. Each still gets the full check, which sees revocations.
passed: set[bytes] = set()


def _are_issued(digests: list[bytes]) -> list[bool]:
    issued = ApiKey.objects.filter(digest__in=set(digests)).values_list("digest", flat=True)
    found = set(map(bytes, issued))
    passed.update(found)
    return [digest in found for digest in digests]


is_issued = Batcher[bytes, bool](
    lambda digests: lookups.run(_are_issued, digests), max_batch=500, max_waiting=20_000
).submit
