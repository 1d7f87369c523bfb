"""The other seasons and scopes to which a board's page leads."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from boards import names
from boards.catalog import catalog
from boards.models import Board, Season
from boards.models.standings import HAS_INDEX
from boards.pages import formats, reading, small_boards
from boards.reads.address import Address
from boards.rules.rulebook import ALIASES, Rulebook, SeasonInfo
from foundation.stores.batching import Overloaded
from foundation.stores.postgres import DATABASE_DOWN

SEASONS_A_SCHEDULE = 8
_GROUPS = {"day": "Daily", "week": "Weekly", "month": "Monthly", "manual": "Seasons"}
_PRESENT = {every: alias for alias, (every, before) in ALIASES.items() if not before}


class Choice(NamedTuple):
    name: str
    board_id: str
    is_chosen: bool
    note: str = ""


class _Known(NamedTuple):
    mode_id: int  # The catalog forgets what has one when that mode changes.
    seasons: list[SeasonInfo]


async def seasons(
    rulebook: Rulebook, chosen: str, scope: str, now: datetime
) -> dict[str, list[Choice]]:
    """By schedule. A running season goes by its alias, so that its page moves on with the next."""
    if scope.startswith(names.GROUP_PREFIX):  # In another season, its name means other players.
        scope = names.GLOBAL
    schedules = tuple(schedule.every for schedule in rulebook.rules.schedules)
    known = await catalog.get(_load_seasons, rulebook.mode_id, schedules)
    running = {season.slug: season for season in rulebook.seasons_at(now)}
    offered = running | {season.slug: season for season in (known.seasons if known else ())}
    groups: dict[str, list[Choice]] = {_GROUPS.get(every, ""): [] for every in schedules}
    for season in offered.values():
        name, note = season.slug, ""
        if season.slug in running and season.ends_at:
            main = _PRESENT[None] if season.every == schedules[0] else season.slug
            name, note = _PRESENT.get(season.every, main), "now"
        label = formats.season_name(season, rulebook.rules)
        choice = Choice(label, _board_id(rulebook, name, scope), season.slug == chosen, note)
        groups[_GROUPS.get(season.every, "")].append(choice)
    return {group: choices for group, choices in groups.items() if choices}


async def scopes(address: Address, season_name: str) -> dict[str, list[Choice]]:
    """`season_name` is the ID or alias that the visitor asked for."""
    rulebook = address.rulebook
    groups = {"": [names.GLOBAL, *rulebook.rules.scopes]}
    if rulebook.rules.teams:
        groups[""].append(names.TEAMS)
    if rulebook.league_of(address.season) or rulebook.rules.country_boards:
        # These appear with their first score, which the catalog is not told of. The standings are
        # shown even while they cannot be had.
        with suppress(Overloaded, *DATABASE_DOWN):
            groups |= await reading.directory.run(_scored_scopes, address)
    return {
        group: [
            Choice(
                formats.scope_name(scope),
                _board_id(rulebook, season_name, scope),
                scope == address.scope,
                _flag(scope),
            )
            for scope in members
        ]
        for group, members in groups.items()
        if members
    }


def _flag(scope: str) -> str:
    is_country = names.is_country_scope(scope)
    return formats.flag(scope.removeprefix(names.COUNTRY_PREFIX)) if is_country else ""


def _board_id(rulebook: Rulebook, season: str, scope: str) -> str:
    return f"{rulebook}:{season}" if scope == names.GLOBAL else f"{rulebook}:{season}:{scope}"


def _load_seasons(mode_id: int, schedules: tuple[str, ...]) -> _Known:
    rows = Season.objects.filter(mode_id=mode_id)
    latest = (row for every in schedules for row in rows.filter(every=every)[:SEASONS_A_SCHEDULE])
    return _Known(mode_id, [SeasonInfo.of(row) for row in latest])


def _scored_scopes(address: Address) -> dict[str, list[str]]:
    season_id, groups = address.season.id or 0, {}
    if league := address.rulebook.league_of(address.season):
        counts = small_boards.group_counts(season_id, tuple(league.tiers))
        groups["League"] = small_boards.groups_near(address.scope, counts)
    if address.rulebook.rules.country_boards:
        boards = Board.objects.filter(HAS_INDEX, season_id=season_id, player_count__gt=0)
        countries = boards.filter(scope__startswith=names.COUNTRY_PREFIX)
        groups["Countries"] = sorted(
            countries.values_list("scope", flat=True), key=formats.scope_name
        )
    return groups
