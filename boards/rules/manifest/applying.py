"""Carrying out a plan, all of it or none, and rehearsing one."""

from datetime import datetime

from django.db import transaction
from msgspec.structs import replace

from boards import audit
from boards.models import Mode
from boards.rules import definition
from boards.rules.definition import Rules
from boards.rules.games import save_game
from boards.rules.manifest.faults import Refused, key_of, located
from boards.rules.manifest.planning import GamePlan, ModePlan
from boards.rules.modes import save_mode
from boards.rules.seasons import save_season
from leaderboard_site.http.problems import Problem

# Each holds two locks until the commit, and a stock PostgreSQL has room for 6,400 in all.
MAX_CHANGED_MODES = 2_000


def apply(actor: audit.Actor, games: list[GamePlan], now: datetime) -> None:
    changed = _changed_modes(games)
    with transaction.atomic():
        in_order = sorted(games, key=lambda game: game.wanted.slug)
        game_ids = {game.wanted.slug: _saved_game_id(actor, game) for game in in_order}
        # Nobody can be waiting for a mode that is not yet committed, so the new ones go first.
        # The rest are locked by row ID, as everyone who locks several does.
        modes = Mode.objects.filter(game_id__in=game_ids.values())
        row_ids = {
            (game, slug): id for game, slug, id in modes.values_list("game__slug", "slug", "id")
        }
        changed.sort(key=lambda mode: row_ids.get((mode.game, mode.wanted.slug), 0))
        faults = []
        for mode in changed:
            faults += _save(actor, game_ids[mode.game], mode, mode.wanted.rules, now)
        if faults:
            raise Refused(*faults)


def rehearse(actor: audit.Actor, games: list[GamePlan], now: datetime) -> None:
    """Refuse what `apply` would. Each mode is tried alone and undone, so none is held for long."""
    by_slug = {game.wanted.slug: game for game in games}
    faults = []
    for mode in _changed_modes(games):
        with transaction.atomic():
            game_id = _saved_game_id(actor, by_slug[mode.game])
            faults += _save(actor, game_id, mode, _rules_to_rehearse(mode), now)
            transaction.set_rollback(True)
    if faults:
        raise Refused(*faults)


def _changed_modes(games: list[GamePlan]) -> list[ModePlan]:
    changed = [mode for game in games for mode in game.modes if mode.is_change]
    if len(changed) > MAX_CHANGED_MODES:
        raise Refused(
            f"It changes {len(changed):,} modes, and one run may change {MAX_CHANGED_MODES:,}. "
            "Apply it in parts."
        )
    return changed


def _saved_game_id(actor: audit.Actor, game: GamePlan) -> int:
    if game.stored and not game.is_change:
        return game.stored.id
    return save_game(actor, game.wanted.slug, game.wanted.title)[0].id


def _rules_to_rehearse(mode: ModePlan) -> Rules:
    """Switching country boards never conflicts, and would write a row for every player."""
    rules = mode.wanted.rules
    if mode.stored is None:
        return rules
    # Reward tiers never conflict either, and may need those boards.
    schedules = [replace(schedule, rewards=[]) for schedule in rules.schedules]
    return replace(rules, country_boards=mode.stored.country_boards, schedules=schedules)


def _save(
    actor: audit.Actor, game_id: int, mode: ModePlan, rules: Rules, now: datetime
) -> list[str]:
    """Gives the faults. Every field is sent, so one that left the file returns to its default."""
    try:
        saved, _ = save_mode(actor, game_id, mode.wanted.slug, definition.to_json(rules), now)
    except Problem as problem:
        return [located(mode.wanted.key, problem)]
    return _save_seasons(actor, saved.id, mode, now)


def _save_seasons(actor: audit.Actor, mode_id: int, mode: ModePlan, now: datetime) -> list[str]:
    """A season may need its neighbour to move first, so go to and fro while any gets through."""
    seasons = mode.seasons_to_save
    waiting = sorted(seasons, key=lambda slug: seasons[slug].starts_at)
    while True:
        faults = {}
        for slug in waiting:
            try:
                save_season(actor, mode_id, slug, seasons[slug], now)
            except Problem as problem:
                faults[slug] = located(key_of(f"{mode.wanted.key}.seasons", slug), problem)
        if len(faults) == len(waiting):
            return [faults[slug] for slug in seasons if slug in faults]
        waiting = list(reversed(faults))
