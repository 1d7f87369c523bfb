"""A mode's seasons, league and prizes, worked out the slow and obvious way.

It imports nothing from the product. It is told what was sent and decided, and who sits in which
group, since that depends on the order in which events were applied.
"""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from tests.model import leagues, reference


class Tier(NamedTuple):
    id: str
    scope: str = "global"
    from_rank: int = 1
    to_rank: int | None = None
    top_percent: int | None = None

    def pays_on(self, scope):
        return scope == self.scope or scope.startswith(f"{self.scope}-")

    def covers(self, rank, entries):
        if self.to_rank:
            return self.from_rank <= rank <= self.to_rank
        last = entries[math.ceil(Fraction(self.top_percent * len(entries), 100)) - 1]
        return self.from_rank <= rank <= last["rank"]


class Prize(NamedTuple):
    """What one grant ID stands for. A player has one group, so every group's board is `league`."""

    mode: str
    season: str
    board: str
    tier: str
    player: str

    @classmethod
    def of(cls, grant):
        board = "league" if grant["scopeId"].startswith("league-") else grant["scopeId"]
        return cls(grant["modeId"], grant["seasonId"], board, grant["tierId"], grant["playerId"])


@dataclass
class Season:
    id: str
    events: list = field(default_factory=list)
    late: set = field(default_factory=set)  # The IDs of events that were received after its end.
    groups: dict = field(default_factory=dict)  # By player: the scope of their group.
    has_ended: bool = False
    final: dict | None = None  # By player: the events that count in its results.
    revision_count: int = 0
    owes_revision: bool = False
    payable: set = field(default_factory=set)
    withheld: set = field(default_factory=set)
    upheld: set = field(default_factory=set)  # Winners whose case went against them.


class Contest:
    def __init__(self, mode, rules, tiers):
        self.mode, self.rules, self.tiers = mode, rules, tiers
        self.seasons = {}
        self.invalid = set()  # Event IDs.
        self.banned = set()
        self.open_cases = set()  # Players.

    def counted(self, season):
        if season.final is not None:
            return [event for own in season.final.values() for event in own]
        return [event for event in season.events if self._is_valid(event)]

    def boards(self, season, events):
        """By scope, each a list of entries."""
        game = reference.Game({self.mode: self.rules})
        game.events = events
        boards = {scope: game.board(self.mode, scope).entries for scope in ("global", "eu")}
        for scope in set(season.groups.values()):
            own = [each for each in boards["global"] if season.groups[each["playerId"]] == scope]
            boards[scope] = self.rules.ranked(own)
        return boards

    def won(self, season):
        """Each prize, with its rank. On a board, a player gets the first tier that fits."""
        prizes = {}
        for scope, entries in self.boards(season, self.counted(season)).items():
            for entry in entries:
                for tier in self.tiers:
                    if tier.pays_on(scope) and tier.covers(entry["rank"], entries):
                        grant = {"modeId": self.mode, "seasonId": season.id, "scopeId": scope}
                        prizes[Prize.of(entry | grant | {"tierId": tier.id})] = entry["rank"]
                        break
        return prizes

    def league_tier(self, player, after):
        """The tier that they have earned by the rollovers of these seasons."""
        tier = leagues.TIERS[0]
        for season in after:
            in_time = [event for event in self.counted(season) if event.id not in season.late]
            group = self.boards(season, in_time).get(season.groups.get(player), [])
            step = leagues.steps([entry["playerId"] for entry in group]).get(player, 0)
            tier = leagues.moved(tier, step)
        return tier

    def finalize(self, season):
        season.final = {}
        self.revise(season)

    def revise(self, season):
        """A manager's revision takes in every decision so far."""
        for player in {event.player for event in season.events}:
            self.take_in(season, player)
        season.owes_revision = True

    def take_in(self, season, player):
        """What `correctFinal` does. If their standing changes, a revision follows."""
        if season.final is not None:
            before = self.boards(season, self.counted(season))
            own = [event for event in season.events if event.player == player]
            season.final[player] = list(filter(self._is_valid, own))
            season.upheld.discard(player)
            season.owes_revision |= self.boards(season, self.counted(season)) != before

    def make_revision(self, season):
        """A grant that was paid stays so. Any other waits if its winner's case is unsettled."""
        won, suspects = set(self.won(season)), self.open_cases | season.upheld
        season.withheld = {prize for prize in won - season.payable if prize.player in suspects}
        season.payable = won - season.withheld
        season.owes_revision = False

    def uphold(self, player):
        """An invalidation or a ban closes their case, and their grants wait for a revision."""
        self.open_cases.discard(player)
        for season in self.seasons.values():
            if any(prize.player == player for prize in season.withheld):
                season.upheld.add(player)

    def dismiss(self, player):
        self.open_cases.remove(player)
        for season in self.seasons.values():
            if player not in season.upheld:
                released = {prize for prize in season.withheld if prize.player == player}
                season.withheld -= released
                season.payable |= released

    def _is_valid(self, event):
        return event.id not in self.invalid and event.player not in self.banned
