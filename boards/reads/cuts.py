"""What can be asked of a board, and the raw answer: some members, all from one version."""

from collections.abc import Sequence

import msgspec


class FromRank(msgspec.Struct, frozen=True):
    rank: int
    limit: int


class After(msgspec.Struct, frozen=True):
    position: bytes
    limit: int


class Before(msgspec.Struct, frozen=True):
    position: bytes
    limit: int


class Around(msgspec.Struct, frozen=True):
    player_id: bytes
    radius: int


class Players(msgspec.Struct, frozen=True):
    """Answered with those who are ranked, in the order asked."""

    player_ids: Sequence[bytes]


Window = FromRank | After | Before
Ask = Window | Around | Players


class Cut(msgspec.Struct):
    version: int
    player_count: int
    ranks: Sequence[int]
    members: Sequence[bytes]
