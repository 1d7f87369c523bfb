"""What is left of pruned events, for whoever counts a player again."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from boards.ranking.policies import Aggregate
from foundation.stores.postgres import Statements, as_json

sql = Statements(__file__)

# By season ID and by the scope that is counted besides `global`, which may be empty.
# That of a team's roster counts on the roster alone.
Aggregates = dict[tuple[str, str], Aggregate]


class Wanted(NamedTuple):
    mode: int
    players: list[int]
    seasons: list[str]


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
    """By player and mode. Read the events first, in the same transaction: that holds off a drop."""
    found: dict[tuple[int, int], Aggregates] = defaultdict(dict)
    seasons = {(player, each.mode): each.seasons for each in wanted for player in each.players}
    for player, mode, season, scope, *aggregate in sql("load", wanted=by_player(wanted)):
        if season in seasons[player, mode]:
            found[player, mode][season, scope] = Aggregate(*aggregate)
    return found


def doubt(players: Collection[int]) -> None:
    """Tells a prune that is under way that other events of theirs may count now.

    The transaction must have read the event log, so that a prune which begins will wait for it.
    """
    sql("doubt", players=as_json(list(players)))
