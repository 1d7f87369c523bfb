"""Keeps an erasure from changing what earlier decisions do to sealed seasons.

An erased player leaves open boards as a banned one does, but keeps their final places. That
includes the places that a decision has given back, and that a worker or a revision has yet to fill.
"""

from collections.abc import Collection, Sequence

from boards.models import Exclusion, Player, Season
from boards.results.grant_ids import winner_hash
from foundation.stores.postgres import as_json
from scoring.applying import mode_standings
from scoring.applying.mode_standings import ModeStandings
from scoring.applying.player_standings import FinalCountry
from scoring.event_log.decisions import effect_of
from scoring.models import Action, Decision, FinalRecount, OwedPlace, SkippedChange


def note_owed_places(player: Player) -> None:
    """Keeps what filling those places will need. Call it on the locked row, before blanking it."""
    season_ids = {
        season_id
        for model in (FinalRecount, SkippedChange)
        for season_id in model.objects.filter(player=player).values_list("season_id", flat=True)
    }
    bans = list(Exclusion.objects.filter(player=player))
    if not season_ids or any(each.is_active for each in bans):
        return
    joining = as_json([(player.id, season_id) for season_id in season_ids])
    former = {row[1]: row[2] for row in mode_standings.sql("former_countries", joining=joining)}
    by_country = Season.objects.filter(id__in=season_ids, mode__rules__countryBoards=True)
    countries = {each.id: former.get(each.id, player.country) for each in by_country}
    OwedPlace.objects.bulk_create(
        OwedPlace(player=player, season_id=each, country=countries.get(each)) for each in season_ids
    )
    # The trigger that keeps this hash passes over a player who is in no sealed season yet.
    kept_hash = winner_hash(bytes(player.game.secret), player.external_id or "")
    Player.objects.filter(id=player.id).update(winner_hash=kept_hash)
    # Bans pass to the next player with this ID, but what this one achieved in them must stay void.
    Exclusion.objects.bulk_create(
        Exclusion(player=player, starts_at=each.starts_at, ends_at=each.ends_at, is_active=False)
        for each in bans
    )


def not_banned(erased: Collection[int]) -> set[int]:
    """Finds the bans through the decisions, since a ban passes to a new player with the same ID."""
    bans = {
        row_id: decision.player_id
        for decision in Decision.objects.filter(player_id__in=erased, action=Action.BAN)
        for row_id, _ in effect_of(decision).exclusions
    }
    active = Exclusion.objects.filter(id__in=bans, is_active=True).values_list("id", flat=True)
    return set(erased) - {bans[row_id] for row_id in active}


def load_owed_places(modes: Sequence[ModeStandings], players: Collection[int]) -> None:
    """Gives a `final_country` to each of these players' owed places that has no standing yet."""
    by_id = {mode.rulebook.mode_id: mode for mode in modes}
    owed = OwedPlace.objects.filter(player_id__in=players, season__mode_id__in=by_id)
    for place in owed.select_related("season"):
        mode, slug = by_id[place.season.mode_id], place.season.slug
        if place.player_id not in mode.players or slug not in mode.seasons:
            continue
        if not (in_season := mode.of(place.player_id, slug)).stored:
            who = mode.players[place.player_id].identity._replace(country=place.country)
            in_season.final_country = FinalCountry(None, [*mode.rulebook.scopes.of_player(who)])
