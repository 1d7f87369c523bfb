"""The steps of carrying over, in the order that they need."""

from django.db import connection, transaction

from boards import audit, locks, names
from boards.models import Game, Interruption, Season
from boards.rules.rulebook import Rulebook
from boards.rules.seasons import new_row, own_mode
from foundation.http.problems import Problem
from operations.carrying import access, decisions, erasures, old_database, players
from operations.carrying.old_database import Carrying, OldDatabase, Outcome
from scoring.models import FinalizeRequest


def carry_over(url: str, hold: Interruption) -> Outcome:
    outcome = Outcome()
    with locks.try_job(locks.Job.CARRY_OVER) as locked, old_database.connect(url) as old:
        if not locked:
            raise Problem("state_conflict", "Another `flowrank resume --from` is running.")
        with connection.cursor() as cursor:
            cursor.execute("SET statement_timeout = 0")  # Finding erased players reads them all.
        for old_game_id, game in _games(old, outcome).items():
            _carry_game(Carrying(old, old_game_id, game, hold, outcome))
        access.carry_staff(old, hold.starts_at, outcome)
    return outcome


def _games(old: OldDatabase, outcome: Outcome) -> dict[int, Game]:
    """By the old row ID. A game keeps its secret, from which its grant IDs are worked out."""
    olds, here = old.rows("games"), Game.objects.in_bulk(field_name="slug")
    differing = [
        row.slug for row in olds if row.slug in here and here[row.slug].secret != row.secret
    ]
    if here and not any(row.slug in here and row.slug not in differing for row in olds):
        detail = "That database has none of this one's games, so the backup is not of it."
        raise Problem("invalid_request", f"{detail} The hold is still on.")
    games = {}
    for row in olds:
        if row.slug in differing:
            outcome.left.append(
                f"{row.slug}: it was created again after the restore, so nothing of it is carried "
                "over, and its grants will have other IDs than before."
            )
        elif row.slug in here:
            games[row.id] = here[row.slug]
        else:
            games[row.id] = Game.objects.create(slug=row.slug, title=row.title, secret=row.secret)
            audit.record(audit.COMMAND_LINE, games[row.id].id, "game.create", row.slug)
            outcome.carried["new games"] += 1
    return games


def _carry_game(carrying: Carrying) -> None:
    before = carrying.outcome.carried.copy()
    access.carry_keys(carrying)
    access.carry_private_modes(carrying)
    # Erasures come before all that names a player, who may have played again under the same ID.
    carrying, erased = erasures.carry_erasures(carrying)
    decisions.carry_decisions(carrying)
    decisions.carry_reports(carrying)
    players.carry_visibility(carrying)
    players.show_changes(carrying, erased)
    _list_what_is_left(carrying)
    if carried := carrying.outcome.carried - before:
        game = carrying.game
        audit.record(audit.COMMAND_LINE, game.id, "restore.carry", game.slug, carried=dict(carried))


def _list_what_is_left(carrying: Carrying) -> None:
    """Every run lists all of it, since an earlier one may have ended before printing anything."""
    backup_at = carrying.hold.starts_at
    for change in carrying.rows("changes_of_set_up", backup_at=backup_at):
        carrying.leave(f"{change.action} of {change.target} came after the backup. Repeat it.")
    for bulk in carrying.rows("unfinished_bulks", backup_at=backup_at):
        carrying.leave(
            f"the bulk decision to {bulk.action}, asked for by {bulk.actor} at "
            f"{bulk.created_at:%Y-%m-%d %H:%M:%S %Z}, had not finished. Ask for it again."
        )
    for row in carrying.rows("results_overtaken", backup_at=backup_at):
        _leave_to_a_manager(carrying.game, row.mode, row.season)
        carrying.leave(
            f"{row.mode}:{row.season} was finalized after the backup, and a player in its results "
            "has been erased or decided on since. Finalizing it again may name other winners, so "
            "it waits for a manager. Compare its rewards with those that you paid."
        )


@transaction.atomic
def _leave_to_a_manager(game: Game, mode_slug: str, slug: str) -> None:
    """A prize that has been paid must not go to somebody else without a person choosing that."""
    for mode_id in game.modes.filter(slug=mode_slug).values_list("id", flat=True):
        mode = own_mode(mode_id)
        if drawn := Rulebook(mode, []).generated(slug):  # No season opens during the hold.
            Season.objects.bulk_create([new_row(mode, drawn)], ignore_conflicts=True)
        unsealed = mode.seasons.filter(slug=slug, is_sealed=False)
        unsealed.update(awaits_manager=True, next_step_at=names.EPOCH)
        FinalizeRequest.objects.filter(season__in=unsealed).delete()
