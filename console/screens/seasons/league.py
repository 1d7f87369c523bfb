"""What a season's pages show of its league: its groups, and who went up and down."""

from datetime import datetime
from typing import Any, NamedTuple, cast

from django import forms
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import Http404, HttpRequest

from boards.models import LeagueSeason, LeagueStage, Placement, Player, Season, TierMove
from boards.pages import small_boards
from boards.rules.timeline import SeasonNow
from boards.screen_kit.lists import page_number

# A page reads these groups' seats and no more, however large the league is.
GROUPS_A_PAGE = 10


class _Filter(forms.Form):
    tier = forms.CharField(required=False)
    player = forms.CharField(label="Player ID", required=False)


class PlayerMove(NamedTuple):
    player: Player
    group: int
    scope: str
    tier_before: str  # The tier they had earned. After a rerun it can differ from their seat's.
    next_tier: str
    step: int  # Above 0 for a promotion, and below 0 for a relegation.


def summary(season: Season, row: SeasonNow) -> dict[str, Any] | None:
    if (league := row.rulebook.league_of(row.season)) is None:
        return None
    rolled_over = LeagueSeason.objects.filter(season=season, stage=LeagueStage.ROLLED_OVER)
    return {
        "tiers": league.tiers,
        "group_counts": small_boards.group_counts(season.id, tuple(league.tiers)),
        "is_rolled_over": rolled_over.exists(),
    }


def moves_page(request: HttpRequest, season: Season, row: SeasonNow) -> dict[str, Any]:
    """The moves of some groups of one tier or, if a player is named, that player's."""
    league, choice = summary(season, row), _Filter(request.GET)
    if not choice.is_valid():
        raise Http404("There is no such tier or player.")
    if league is None or not league["is_rolled_over"]:
        return {"league": league}
    counts: dict[str, int] = league["group_counts"]
    tier = choice.cleaned_data["tier"] or max(counts, key=lambda each: counts[each] > 0)
    seats = _with_tiers(season)
    page: dict[str, Any] = {}
    if player_id := choice.cleaned_data["player"]:
        seats = seats.filter(player__game_id=season.mode.game_id, player__external_id=player_id)
    else:
        number = page_number(request)
        last = number * GROUPS_A_PAGE
        seats = seats.filter(tier=tier, number__gt=last - GROUPS_A_PAGE, number__lte=last)
        seats = seats.filter(next_tier__isnull=False)
        page = {"previous": number - 1, "next": number + 1 if last < counts.get(tier, 0) else None}
    moves = [_move(seat, league["tiers"]) for seat in seats]
    page["rows"] = sorted(moves, key=lambda move: (move.group, -move.step))
    return {"league": league, "tier": None if player_id else tier, "choice": choice, "page": page}


def _with_tiers(season: Season) -> QuerySet[Any]:
    moves = TierMove.objects.filter(mode_id=season.mode_id, player_id=OuterRef("player_id"))
    ended_at = cast(datetime, season.ends_at)  # It has rolled over.
    seats = Placement.objects.filter(season=season).order_by("seat").select_related("player")
    return seats.annotate(
        tier_before=Subquery(moves.filter(at__lt=ended_at).order_by("-at").values("tier")[:1]),
        next_tier=Subquery(moves.filter(at=ended_at).values("tier")),
    )


def _move(seat: Any, tiers: list[str]) -> PlayerMove:
    before = seat.tier_before or tiers[0]
    after = seat.next_tier or before
    step = tiers.index(after) - tiers.index(before)
    return PlayerMove(
        seat.player, seat.number, f"league-{seat.tier}-{seat.number}", before, after, step
    )
