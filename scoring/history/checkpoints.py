"""What is left of pruned events, for whoever counts a player again."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from boards import names
from boards.policies.aggregate import Aggregate
from boards.scopes import kind_of
from boards.scopes.kind import Source
from foundation.stores.postgres import Statements, as_json

sql = Statements(__file__)

# By season ID and by the key that `keys_of` gives.
Aggregates = dict[tuple[str, str], Aggregate]
# By where they count: season IDs with spaces between them, and scopes.
Merged = dict[tuple[str, tuple[str, ...]], Aggregate]


class Wanted(NamedTuple):
    mode: int
    players: list[int]
    seasons: list[str]


def keys_of(scopes: Sequence[str], scope_id: str) -> list[str]:
    """The checkpoints of each season for an event that counts on these scopes.

    `global` has none of its own: it shares that of the event's `scopeId`, whose key is empty if the
    event had none. Every other scope has one to itself.
    """
    keys = [scope for scope in scopes if scope != names.GLOBAL]
    return keys if scope_id else ["", *keys]


def as_merged(checkpoints: Aggregates) -> Merged:
    return {(season, _counts_on(key)): each for (season, key), each in checkpoints.items()}


def _counts_on(key: str) -> tuple[str, ...]:
    if kind_of(key).source is not Source.NAMED:
        return (key,)
    return (names.GLOBAL, key) if key else (names.GLOBAL,)


def by_player(wanted: Sequence[Wanted]) -> str:
    """A JSON list of {player, modes, seasons}, so that a statement reads each player's rows once.

    A season that is wanted in one of a player's modes is then found in all of them.
    """
    modes: dict[int, list[int]] = defaultdict(list)
    seasons: dict[int, set[str]] = defaultdict(set)
    for each in wanted:
        for player in each.players:
            modes[player].append(each.mode)
            seasons[player].update(each.seasons)
    return as_json(
        [{"player": each, "modes": modes[each], "seasons": seasons[each]} for each in modes]
    )


def load(wanted: Sequence[Wanted]) -> dict[tuple[int, int], Aggregates]:
    """By player and mode. Read the events first in this transaction, so no prune comes between."""
    found: dict[tuple[int, int], Aggregates] = defaultdict(dict)
    seasons = {(player, each.mode): each.seasons for each in wanted for player in each.players}
    for player, mode, season, scope, *aggregate in sql("load", wanted=by_player(wanted)):
        if season in seasons[player, mode]:
            found[player, mode][season, scope] = Aggregate(*aggregate)
    return found


def owe_refold(players: Collection[int]) -> None:
    """Tells a running prune to fold these players again, as their valid events have changed.

    The transaction must have read the event log, so that a prune which begins will wait for it.
    """
    sql("owe_refold", players=as_json(list(players)))
