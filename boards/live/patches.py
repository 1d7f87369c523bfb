"""The difference between two lists of entries.

It is worked out from hashes of the entries as they were sent, so what is kept of an old list holds
no personal data, and a patch can say nothing that a snapshot would not.
"""

import hashlib
from collections.abc import Sequence

import msgspec

from foundation.http.shapes import Shape

EntryHash = tuple[int, bytes]  # An entry's rank, and a hash of all the rest.


class Copy(Shape, gc=False):
    start: int = msgspec.field(name="from")
    count: int
    shift: int


class Add(Shape, gc=False):
    entry: msgspec.Raw


split = msgspec.json.Decoder(list[msgspec.Raw]).decode


def hashes_of(entries: Sequence[msgspec.Raw]) -> list[EntryHash]:
    hashes = []
    for entry in entries:
        rank, _, rest = bytes(entry).removeprefix(b'{"rank":').partition(b",")
        hashes.append((int(rank), hashlib.blake2b(rest, digest_size=8).digest()))
    return hashes


def steps(
    old: Sequence[EntryHash], new: Sequence[EntryHash], entries: Sequence[msgspec.Raw]
) -> list[Copy | Add]:
    """The steps that make the new list from the old. `new` has the hashes of `entries`."""
    places = {rest: (place, rank) for place, (rank, rest) in enumerate(old)}
    found: list[Copy | Add] = []
    for (rank, rest), entry in zip(new, entries, strict=True):
        if rest not in places:
            found.append(Add(entry))
            continue
        place, old_rank = places[rest]
        last = found[-1] if found else None
        shift = rank - old_rank
        if isinstance(last, Copy) and (last.start + last.count, last.shift) == (place, shift):
            last.count += 1
        else:
            found.append(Copy(place, 1, shift))
    return found
