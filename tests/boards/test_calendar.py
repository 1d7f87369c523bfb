"""The seasons that schedules draw, asked for through `?at=`."""

import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from boards.definition.rules import Schedule
from boards.rules.calendar import Calendar


def season_at(game, at):
    (season,) = game.get("modes/solo/seasons", at=at)["seasons"]
    return season


def length(season):
    return datetime.fromisoformat(season["endsAt"]) - datetime.fromisoformat(season["startsAt"])


@pytest.mark.parametrize(("day", "hours"), [("2027-03-14", 23), ("2027-11-07", 25)])
def test_day_follows_the_zone_through_a_clock_change(game, day, hours):
    game.mode(schedules=[{"every": "day"}], timeZone="America/Los_Angeles")
    season = season_at(game, f"{day}T12:00:00-08:00")
    assert (season["seasonId"], length(season)) == (day, timedelta(hours=hours))
    assert season_at(game, season["endsAt"])["startsAt"] == season["endsAt"]


def test_week_is_named_by_its_iso_year(game):
    game.mode(schedules=[{"every": "week"}])
    season = season_at(game, "2027-01-01T00:00:00Z")
    assert (season["seasonId"], season["startsAt"]) == ("2026-W53", "2026-12-28T00:00:00Z")


def test_three_weeks_are_21_days_across_a_new_year(game):
    game.mode(schedules=[{"every": "week", "interval": 3, "anchor": "2026-11-23T00:00:00Z"}])
    seasons = [season_at(game, "2026-11-23T00:00:00Z")]
    for _ in range(3):
        seasons.append(season_at(game, seasons[-1]["endsAt"]))
    assert [season["seasonId"] for season in seasons] == [
        "3w-2026-11-23",
        "3w-2026-12-14",
        "3w-2027-01-04",
        "3w-2027-01-25",
    ]
    assert {length(season) for season in seasons} == {timedelta(days=21)}


def test_anchor_sets_the_local_time_of_the_reset(game):
    schedule = {"every": "day", "anchor": "2027-01-10T04:00:00+01:00"}
    game.mode(schedules=[schedule], timeZone="Europe/Berlin")
    season = season_at(game, "2027-07-02T03:59:00+02:00")
    assert (season["seasonId"], season["startsAt"]) == ("2027-07-01", "2027-07-01T02:00:00Z")


def test_month_anchored_on_the_31st_returns_to_it(game):
    game.mode(schedules=[{"every": "month", "anchor": "2027-01-31T00:00:00Z"}])
    season = season_at(game, "2027-03-01T00:00:00Z")
    assert (season["startsAt"][:10], season["endsAt"][:10]) == ("2027-02-28", "2027-03-31")


ZONES = ["UTC", "America/Sao_Paulo", "America/Havana", "Australia/Lord_Howe", "Pacific/Apia"]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("every", ["day", "week", "month"])
def test_seasons_tile_time_and_are_found_by_their_ids(zone, every):
    rng = random.Random(f"{zone} {every}")
    start = datetime(2011, 9, 1, tzinfo=UTC)  # Apia skipped a day that December.
    for interval in (1, 1, 2, 5):
        anchor = start + timedelta(minutes=rng.randrange(-(10**6), 10**6))
        schedule = Schedule(every, interval, anchor if interval > 1 or rng.random() < 0.5 else None)
        calendar = Calendar(schedule, zone)
        spans = [calendar.containing(start)]
        for _ in range(200):
            spans.append(calendar.containing(spans[-1].ends_at))
        assert all(one.ends_at == other.starts_at < other.ends_at for one, other in pairwise(spans))
        assert [calendar.named(span.slug) for span in spans] == spans
