"""All that is held on one player."""

from datetime import datetime
from typing import Any

import msgspec
from django.db.models.functions import Coalesce

from boards.api.players import PlayerAnswer
from boards.metadata import ShownMetadata
from boards.models import Exclusion, FinalEntry, FormerCountry, Friendship, Mode, Standing, TierMove
from boards.profiles.players import find_player
from boards.ranking import scores
from boards.results import rewards
from boards.results.rewards import Grant
from boards.rules import entrants
from boards.rules.entrants import EntrantAnswer
from leaderboard_site.http.shapes import Shape
from moderation.cases import reads
from moderation.cases.reads import CaseAnswer, ReportAnswer
from moderation.models import Case, Report
from scoring.consuming import aside
from scoring.event_log import events
from scoring.event_log.events import EventAnswer
from scoring.models import Event

EVENTS_PER_QUERY = 5_000
_BOARD = ("board__season__mode__slug", "board__season__slug", "board__scope")
_DECIMALS = "board__season__mode__rules__decimals"


class Place(Shape, omit_defaults=True):
    board_id: str
    score: scores.ShownNumber
    tiebreaks: list[int]
    achieved_at: datetime
    country: str | None
    metadata: ShownMetadata = None
    revision: int | None = None
    rank: int | None = None


class Ban(Shape):
    starts_at: datetime
    ends_at: datetime | None
    active: bool


class LeagueMove(Shape):
    mode_id: str
    at: datetime
    tier: str


class CountryLeft(Shape):
    country: str | None
    left_at: datetime


class PlayerExport(PlayerAnswer):
    former_countries: list[CountryLeft]
    friend_ids: list[str]
    listed_by_count: int
    events: list[EventAnswer]
    standings: list[Place]
    final_results: list[Place]
    rewards: list[Grant]
    tournaments: list[EntrantAnswer]
    league_moves: list[LeagueMove]
    bans: list[Ban]
    cases: list[CaseAnswer]
    reports_made: list[ReportAnswer]
    refused_messages: list[str]


def export(game_id: int, game: str, player_id: str, now: datetime) -> PlayerExport:
    """It is for handing to the player, so it does not say who reported them or who lists them."""
    player = find_player(game_id, player_id)
    row_ids = list(Event.objects.filter(player=player).order_by("id").values_list("id", flat=True))
    own_cases = [
        reads.describe(game, case, now, most=None)
        for case in Case.objects.filter(player=player).order_by("id")
    ]
    for report in (report for case in own_cases for report in case.reports):
        report.reporter_id = None
    fields = (*_BOARD, _DECIMALS, "columns", "achieved_at", "country", "metadata")
    return PlayerExport(
        player_id,
        player.name,
        player.country,
        player.visibility,
        former_countries=[
            CountryLeft(each.country, each.left_at)
            for each in FormerCountry.objects.filter(player=player).order_by("id")
        ],
        friend_ids=sorted(
            Friendship.objects.filter(player=player).values_list("friend", flat=True)
        ),
        listed_by_count=Friendship.objects.filter(
            friend=player_id, player__game_id=game_id
        ).count(),
        events=[
            event
            for start in range(0, len(row_ids), EVENTS_PER_QUERY)
            for event in events.describe(game, row_ids[start : start + EVENTS_PER_QUERY])
        ],
        standings=[
            _place(game, row)
            for row in Standing.objects.filter(player=player).order_by(*_BOARD).values_list(*fields)
        ],
        final_results=[
            _place(game, row)
            for row in FinalEntry.objects.filter(player=player)
            .order_by(*_BOARD, "revision")
            .values_list(*fields, "revision", Coalesce("shared_rank", "place"))
        ],
        rewards=rewards.of_player(game_id, player_id, offset=0, limit=2**31),
        tournaments=entrants.of_player(player.id, player_id),
        league_moves=[
            LeagueMove(*row)
            for row in TierMove.objects.filter(
                mode__in=Mode.objects.filter(game_id=game_id), player=player
            )
            .order_by("at", "mode__slug")
            .values_list("mode__slug", "at", "tier")
        ],
        bans=[
            Ban(each.starts_at, each.ends_at, each.is_active)
            for each in Exclusion.objects.filter(player=player).order_by("id")
        ],
        cases=own_cases,
        reports_made=[
            ReportAnswer.of(each)
            for each in Report.objects.filter(reporter=player)
            .select_related("event")
            .order_by("id")
        ],
        refused_messages=aside.of_player(game_id, player_id),
    )


def _place(game: str, row: tuple[Any, ...]) -> Place:
    mode, season, scope, decimals, (units, *tiebreaks), *rest = row
    place = Place(
        f"{game}:{mode}:{season}:{scope}", scores.as_json(units, decimals), tiebreaks, *rest
    )
    place.metadata = place.metadata and msgspec.Raw(place.metadata)
    return place
