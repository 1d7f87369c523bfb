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


class Charge(NamedTuple):
    """An invalidation, or a ban, which has no event."""

    decision: int
    case: int
    player: str
    event: reference.Event | None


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
    withheld: dict = field(default_factory=dict)  # By prize: the cases that it waits for.
    taken_in: set = field(default_factory=set)  # The charges that its results allow for.


class Contest:
    def __init__(self, mode, rules, tiers):
        self.mode, self.rules, self.tiers = mode, rules, tiers
        self.seasons = {}
        self.invalid = set()  # Event IDs.
        self.banned = set()
        self.open_cases = {}  # By ID: the player.
        self.charges = set()  # Those that have not been undone.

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
        season.taken_in |= self.charges
        season.owes_revision = True

    def take_in(self, season, player):
        """What `correctFinal` does. If their standing changes, a revision follows."""
        if season.final is not None:
            before = self.boards(season, self.counted(season))
            own = [event for event in season.events if event.player == player]
            season.final[player] = list(filter(self._is_valid, own))
            season.owes_revision |= self.boards(season, self.counted(season)) != before

    def settle_charges(self, season, player, event):
        """After one with `correctFinal`. Those on other subjects still wait for a manager."""
        same = {each for each in self.charges if (each.player, each.event) == (player, event)}
        season.taken_in |= same

    def make_revision(self, season):
        """A grant that was payable stays so. Any other waits for its winner's unsettled cases."""
        won, waited = set(self.won(season)), season.withheld
        season.payable &= won
        season.withheld = {
            prize: waited.get(prize, set())
            | {case for case, player in self.open_cases.items() if player == prize.player}
            | {charge.case for charge in self._charges(season, prize.player)}
            for prize in won - season.payable
        }
        season.owes_revision = False
        self.release(season)

    def release(self, season):
        """A case that went against the winner holds their grant until a revision takes that in."""
        for prize, cases in list(season.withheld.items()):
            if not (cases & set(self.open_cases) or self._charges(season, prize.player, cases)):
                del season.withheld[prize]
                season.payable.add(prize)

    def _charges(self, season, player, cases=()):
        return {
            each
            for each in self.charges - season.taken_in
            if each.player == player
            and (each.event is None or each.event in season.events or each.case in cases)
        }

    def _is_valid(self, event):
        return event.id not in self.invalid and event.player not in self.banned
