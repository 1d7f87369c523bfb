"""Who gets what. A revision fixes ranges of places, and the grants follow from its entries.

So finalizing costs the same whether a tier rewards three players or half of fifty million.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import msgspec

from boards import names
from boards.models import FinalAward, Revision, RevisionChange, Season
from boards.ranking.ordering import Ranking
from boards.results import grant_ids, tied_tiers
from boards.results.grant_ids import Winner
from boards.rules.definition import Tier
from boards.rules.leagues import reward_scopes
from leaderboard_site.http.shapes import Shape
from leaderboard_site.stores.postgres import Statements, as_json

sql = Statements(__file__)


class Award(msgspec.Struct):
    """The places of one board, `first` to `last`, that get one tier, and the ranks in them."""

    tier: str
    scope: str
    board: int
    first: int
    last: int
    first_rank: int
    last_rank: int

    def __len__(self) -> int:
        return self.last - self.first + 1


class Grant(Shape, omit_defaults=True):
    """`grantId` is the same in every revision that gives this player this tier: pay it once."""

    grant_id: str
    game_id: str
    mode_id: str
    season_id: str
    scope_id: str
    revision: int
    tier_id: str
    player_id: str | None  # Null once erased, and for a team.
    rank: int
    reward: dict[str, Any]
    team_id: str | None = None  # The winner, on the teams' board.


# By scope: its board's row ID and player count.
Boards = Mapping[str, tuple[int, int]]


def tiers_by_scope(tiers: Sequence[Tier], boards: Boards) -> dict[str, list[Tier]]:
    """The boards that have any, in the order in which their grants are listed."""
    meant = defaultdict(list)
    for scope in sorted(boards, key=boards.__getitem__):
        for name in reward_scopes(scope):
            meant[name].append(scope)
    found = defaultdict(list)
    for tier in tiers:
        for scope in meant[tier.scope]:
            found[scope].append(tier)
    return found


def resolve(tiers: Sequence[Tier], boards: Boards, ranking: Ranking = "ordinal") -> list[Award]:
    """Awards come in rank order. Where ranks are shared, this sorts each rewarded board."""
    rewarded = tiers_by_scope(tiers, boards)
    if ranking != "ordinal":
        scopes = {boards[scope][0]: scope for scope in rewarded}
        tied = tied_tiers.spans([(*boards[scope], own) for scope, own in rewarded.items()], ranking)
        return [Award(tier_id, scopes[board], board, *span) for board, tier_id, *span in tied]
    return [
        Award(tier_id, scope, boards[scope][0], first, last, first, last)
        for scope, own in rewarded.items()
        for tier_id, first, last in runs(own, [_last_rank(tier, boards[scope][1]) for tier in own])
    ]


def runs(tiers: Sequence[Tier], last_ranks: Sequence[int]) -> Iterator[tuple[str, int, int]]:
    """Each stretch of ranks, first to last, with the first of the tiers that fits it."""
    spans = [
        (tier.id, range(tier.from_rank, last + 1))
        for tier, last in zip(tiers, last_ranks, strict=True)
    ]
    edges = sorted({edge for _, span in spans if span for edge in (span.start, span.stop)})
    for first, stop in pairwise(edges):
        if tier_id := next((tier_id for tier_id, span in spans if first in span), None):
            yield tier_id, first, stop - 1


def _last_rank(tier: Tier, player_count: int) -> int:
    if tier.to_rank is not None:
        return min(tier.to_rank, player_count)
    return tied_tiers.last_place_in(tier.top_percent, player_count)


def fix(revision: Revision, awards: Sequence[Award]) -> None:
    sql("fix", revision=revision.id, awards=as_json(awards))


class Payout:
    """The grants of one revision."""

    def __init__(self, revision: Revision) -> None:
        self.revision = revision
        self._season: Season = revision.season
        self._rewards = {tier["id"]: tier.get("reward", {}) for tier in revision.tiers}

    def first_awards(self, limit: int) -> list[Award]:
        return [Award(*row) for row in sql("awards", revision=self.revision.id, limit=limit)]

    @property
    def award_count(self) -> int:
        return FinalAward.objects.filter(revision=self.revision).count()

    @cached_property
    def grant_count(self) -> int:
        return int(sql("grant_count", revision=self.revision.id)[0][0])

    def page(self, offset: int, limit: int) -> list[Grant]:
        named = {"revision": self.revision.id, "number": self.revision.number}
        rows = sql("grants", **named, first=offset + 1, last=offset + limit)
        return [self.grant(tier, scope, rank, Winner(*who)) for tier, scope, rank, *who in rows]

    def grant(self, tier_id: str, scope: str, rank: int, winner: Winner) -> Grant:
        mode = self._season.mode
        player_id, team_id = names.player_or_team(winner.stored_id)
        return Grant(
            grant_ids.grant_id(self.revision, scope, tier_id, winner),
            mode.game.slug,
            mode.slug,
            self._season.slug,
            scope,
            self.revision.number,
            tier_id,
            player_id,
            rank,
            self._rewards[tier_id],
            team_id,
        )


def granted_and_revoked(
    revision: Revision, changes: Sequence[RevisionChange]
) -> tuple[list[Grant], list[Grant]]:
    """What some of a revision's changes mean for rewards."""
    now = Payout(revision)
    before = Payout(Revision.objects.get(season=revision.season, number=revision.number - 1))
    granted, revoked = [], []
    for change in changes:
        who = Winner.of(change.player)
        scope = change.board.scope
        if change.tier == change.previous_tier:
            continue
        if change.tier and change.rank:
            granted.append(now.grant(change.tier, scope, change.rank, who))
        if change.previous_tier and change.previous_rank:
            revoked.append(before.grant(change.previous_tier, scope, change.previous_rank, who))
    return granted, revoked


def of_player(game_id: int, player_id: str, offset: int, limit: int) -> list[Grant]:
    """Their grants under each season's latest revision, the most recently finalized first."""
    rows = sql("of_player", game=game_id, player=player_id, offset=offset, limit=limit)
    found = Revision.objects.select_related("season__mode__game")
    revisions = found.in_bulk([row[0] for row in rows])
    return [
        Payout(revisions[revision_id]).grant(tier_id, scope, rank, Winner(*who))
        for revision_id, tier_id, scope, rank, *who in rows
        if revision_id in revisions
    ]
