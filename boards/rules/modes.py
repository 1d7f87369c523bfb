"""Creating and changing a mode."""

from datetime import datetime

from django.db import transaction

from boards import audit, names, signals
from boards.models import Mode
from boards.rules import definition, earlier_scores
from boards.rules.rulebook import ARCHIVED, TAKING_SCORES, Period, Rulebook, rulebook_of
from boards.rules.seasons import announce_revision, open_seasons, own_mode
from leaderboard_site.http.problems import Problem
from leaderboard_site.stores.postgres import Statements

sql = Statements(__file__)


@transaction.atomic
def save_mode(
    actor: audit.Actor, game_id: int, slug: str, changes: object, now: datetime
) -> tuple[Mode, bool]:
    """Lay `changes` over the mode's rules, and say whether the mode was created."""
    mode, created = Mode.objects.get_or_create(
        game_id=game_id, slug=names.slug("modeId", slug), defaults={"rules": {}, "created_at": now}
    )
    mode = own_mode(mode.id)
    stored = mode.rules
    rules = definition.to_json(definition.revise(stored, changes))
    changed = {field: value for field, value in rules.items() if stored.get(field) != value}
    if not changed:
        return mode, False
    before = None if created else rulebook_of(mode)
    mode.rules = rules
    if before is not None:
        _keep_scores_true(mode, before, now)
    mode.save(update_fields=["rules"])
    announce_revision(mode.id)
    audit.record(actor, game_id, "mode.create" if created else "mode.update", slug, rules=changed)
    open_seasons(mode, now)
    # The windows may have changed, so the lifecycle must work out each next step again.
    mode.seasons.exclude(state=ARCHIVED).update(next_step_at=names.EPOCH)
    if before is not None and "countryBoards" in changed:
        sql("owe_refresh_of_all", game=game_id, mode=mode.id)
        transaction.on_commit(lambda: signals.players_changed.send(None))
    return mode, created


def _keep_scores_true(mode: Mode, before: Rulebook, now: datetime) -> None:
    """Refuse a change that would falsify scores, and drop the empty seasons that it redraws."""
    after = Rulebook(mode, [])
    seasons = [Period.of(season) for season in mode.seasons.all()]
    if any(season.has_scores for season in seasons):
        for field, old, new in [
            ("policy", before.rules.policy, after.rules.policy),
            ("order", before.rules.order, after.rules.order),
            ("ranking", before.rules.ranking, after.rules.ranking),
            ("teams", before.rules.teams, after.rules.teams),
            ("decimals", before.rules.decimals, after.rules.decimals),
            ("tiebreaks", before.rules.directions, after.rules.directions),
        ]:
            if old != new:
                detail = f"{field} cannot change, as {before} has scores. Make a new mode."
                raise Problem("state_conflict", detail, field=field)
    _keep_league_true(mode, before, after, seasons)
    redrawn = [season for season in seasons if _is_redrawn(season, before, after, now)]
    if scored := next((season for season in redrawn if season.has_scores), None):
        field = "schedules" if before.rules.time_zone == after.rules.time_zone else "timeZone"
        detail = f"This change of {field} would redraw the season {scored.slug}, which has scores."
        raise Problem("state_conflict", f"{detail} Make a new mode.", field=field)
    earlier_scores.check_schedules(before, after, now)
    mode.seasons.filter(slug__in=[season.slug for season in redrawn]).delete()


def _keep_league_true(mode: Mode, before: Rulebook, after: Rulebook, seasons: list[Period]) -> None:
    """Placements and moves name tiers, and whoever has had no move is in the first."""
    enrolled = set(mode.seasons.filter(league__isnull=False).values_list("id", flat=True))
    for season in seasons:
        if season.id not in enrolled and (season.is_sealed or not season.has_scores):
            continue
        old, new = (
            league.tiers if (league := book.league_of(season)) else [] for book in (before, after)
        )
        if bool(old) != bool(new) or new[: len(old)] != old:
            detail = (
                f"A league cannot be added or removed, and can gain tiers only at the top, as "
                f"{season.slug} has scores. Make a new mode."
            )
            raise Problem("state_conflict", detail, field="schedules")


def _is_redrawn(season: Period, before: Rulebook, after: Rulebook, now: datetime) -> bool:
    if season.every == "manual":
        dropped = after.rules.schedule("manual") is None
    elif drawn := after.generated(season.slug):
        return (drawn.starts_at, drawn.ends_at) != (season.starts_at, season.ends_at)
    else:
        dropped = True
    # A season that is over outlives its schedule.
    return dropped and before.state(season, now) in TAKING_SCORES
