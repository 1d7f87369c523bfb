"""The forecast of rewards where ranks are shared."""

from unittest import mock

import msgspec
import pytest

from boards.definition.rules import RewardTier
from boards.models import Season
from boards.ranking.ordering import Ordering
from boards.results import expected_awards, rewards, tied_tiers
from boards.rules.rulebook import Rulebook, SeasonInfo
from console.screens.seasons import forecast
from scoring.seasons import preview
from tests.support.seasons import SEASON, start_season
from tests.support.waiting import eventually

SCORES = [9, 9, 8, 7, 7, 7, 6, 5, 5, 4]
TIERS = [
    RewardTier("gold", to_rank=1),
    RewardTier("silver", 2, to_rank=2),
    RewardTier("sixth", 6, to_rank=6),
    RewardTier("better-half", top_percent=50),
    RewardTier("rest", 3, to_rank=2**31 - 1),
]


def season_of(game):
    """The arguments of `expected`, but for the tiers."""
    season = Season.objects.select_related("mode__game").get(mode__game__slug=game.id)
    boards = {each.scope: (each.id, each.player_count) for each in season.boards.all()}
    return Rulebook(season.mode, []), SeasonInfo.of(season), boards


@pytest.mark.parametrize(
    ("ranking", "spans"),
    [
        ("competition", [("gold", 1, 2), ("better-half", 3, 6), ("rest", 7, 10)]),
        (
            "dense",
            [
                *[("gold", 1, 2), ("silver", 3, 3), ("better-half", 4, 6)],
                *[("rest", 7, 9), ("sixth", 10, 10)],
            ],
        ),
    ],
)
def test_large_board_is_forecast_without_sorting_it(manager, game, ranking, spans):
    start_season(game, msgspec.to_builtins(TIERS), ranking=ranking)
    game.fill([game.event(f"p{place}", score) for place, score in enumerate(SCORES)])
    _, season, boards = season_of(game)
    by_sorting = rewards.resolve(TIERS, boards, Ordering(["desc"], ranking))
    assert [(each.tier, each.first, each.last) for each in by_sorting] == spans

    with (
        mock.patch.object(expected_awards, "MAX_ENTRIES_SORTED", 0),
        mock.patch.object(preview, "MAX_ENTRIES_COMPARED", 0),
        mock.patch.object(tied_tiers, "sql", {}),
        mock.patch.object(forecast, "winners", wraps=forecast.winners) as shown,
    ):
        manager.read(f"boards/season/{season.id}/finalize/")
    assert [prize.award for prize in shown.call_args.args[2]] == by_sorting


def test_groups_are_sorted_together_and_only_so_many(game):
    league = {"tiers": ["only"], "groupSize": 2}
    game.mode(schedules=[{"every": "manual", "league": league}], ranking="competition")
    game.put(SEASON, {"startsAt": "2026-10-01T00:00:00Z"})
    game.fill([game.event(f"p{number}", 1) for number in range(6)])
    eventually(lambda: len(season_of(game)[2]) == 4)
    rulebook, season, boards = season_of(game)
    tiers = [RewardTier("cup", to_rank=1, scope="league")]

    def winners(allowance):
        with mock.patch.object(expected_awards, "MAX_ENTRIES_SORTED", allowance):
            awards, is_exact = expected_awards.expected(rulebook, season, tiers, boards)
        return list(map(len, awards)), is_exact

    assert winners(6) == ([2, 2, 2], True)
    assert winners(4) == ([2, 2, 1], False)
