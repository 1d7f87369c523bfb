"""Changes to console accounts, recorded in the audit trail of each game that they bear on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.contrib.auth.models import Group, User
from django.db import connection, transaction
from django.http import HttpRequest

from boards import audit
from boards.confirmation import Facts
from boards.models import Game, StaffAccess

# The audit trail can never be edited, so it records that these changed but not their values.
_UNSHOWN = {"password", "email"}


class Account(NamedTuple):
    """A user or a group, at one moment. A group bears on the games of its members."""

    name: str
    facts: dict[str, Any]
    games: frozenset[int]


_ABSENT = Account("", {}, frozenset())


def record(actor: audit.Actor, user: User, action: str) -> None:
    access = StaffAccess.objects.filter(user=user).first()
    for game in access.games.all() if access else Game.objects.all():
        audit.record(actor, game.id, action, user.username)


@contextmanager
def recording(request: HttpRequest) -> Iterator[None]:
    """Compares all accounts before and after, so that no stock form or bulk action is missed."""
    if request.method != "POST":
        yield
        return
    actor = audit.staff_actor(request.user.get_username())
    with transaction.atomic(), connection.cursor() as cursor:
        # Changes take turns, or one person's change could be recorded under another's name.
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended('console accounts', 0))")
        games = frozenset(Game.objects.values_list("id", flat=True))
        before = _accounts(games)
        yield
        after = _accounts(games)
        for kind, pk in sorted(before.keys() | after.keys()):
            old, new = before.get((kind, pk), _ABSENT), after.get((kind, pk), _ABSENT)
            _record_difference(actor, kind, old, new)


def facts_of(kind: str, pks: list[str]) -> Facts:
    """The facts to confirm on a page that shows or changes these users or groups."""
    accounts = _accounts(frozenset())
    shown = {
        pk: [account.facts, account.games]
        for (each_kind, pk), account in accounts.items()
        if each_kind == kind and str(pk) in pks
    }
    if kind == "user":
        return {"the user": sorted(shown.items())}
    members = User.groups.through.objects.filter(group_id__in=shown)
    return {"the group": sorted(shown.items()), "its members": set(members.values_list("id"))}


def _accounts(all_games: frozenset[int]) -> dict[tuple[str, int], Account]:
    limits = {
        access.user_id: frozenset(game.id for game in access.games.all())
        for access in StaffAccess.objects.prefetch_related("games")
    }
    accounts = {}
    for user in User.objects.prefetch_related("groups", "user_permissions"):
        facts = {
            "username": user.username,
            "password": user.password,
            "email": user.email,
            "active": user.is_active,
            "staff": user.is_staff,
            "superuser": user.is_superuser,
            "limited": user.id in limits,
            "groups": {group.name for group in user.groups.all()},
            "permissions": {each.codename for each in user.user_permissions.all()},
        }
        accounts["user", user.id] = Account(user.username, facts, limits.get(user.id, all_games))
    for group in Group.objects.prefetch_related("permissions", "user_set"):
        facts = {"name": group.name, "permissions": {p.codename for p in group.permissions.all()}}
        of_members = (limits.get(member.id, all_games) for member in group.user_set.all())
        accounts["group", group.id] = Account(group.name, facts, frozenset().union(*of_members))
    return accounts


def _record_difference(actor: audit.Actor, kind: str, old: Account, new: Account) -> None:
    verb = "create" if old is _ABSENT else "delete" if new is _ABSENT else "update"
    changes = {
        fact: "changed" if fact in _UNSHOWN else _change(old.facts.get(fact), value)
        for fact, value in new.facts.items()
        if (old.facts.get(fact) or None) != (value or None)
    }
    for game in sorted(old.games | new.games):
        details = dict(changes)
        # An entry names no other game, since its readers may be limited to this one.
        if kind == "user" and (game in old.games) != (game in new.games):
            details["access"] = _change(game in old.games, game in new.games)
        if details or verb == "delete":
            audit.record(actor, game, f"{kind}.{verb}", new.name or old.name, changes=details)


def _change(old: Any, new: Any) -> dict[str, Any]:
    if isinstance(new, set):
        held = old or set()
        return {"added": sorted(new - held), "removed": sorted(held - new)}
    return {"from": old, "to": new}
