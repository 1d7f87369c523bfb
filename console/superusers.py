"""Somebody must always be able to administer the console."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.models import User
from django.db.models import QuerySet

from boards.models import StaffAccess

REFUSAL = (
    "Nothing was done, because nobody could then administer the console. "
    "First make another user a superuser who is active, is staff and has no limit to some games."
)


class NoneWouldBeLeft(Exception):
    pass


def able_to_administer() -> QuerySet[User]:
    users = User.objects.filter(is_superuser=True, is_active=True, is_staff=True)
    users = users.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)
    return users.exclude(id__in=StaffAccess.objects.values("user_id"))


@contextmanager
def keeping_one() -> Iterator[None]:
    """Use it inside `account_trail.recording`, which lets one change of accounts run at a time."""
    had_one = able_to_administer().exists()
    yield
    if had_one and not able_to_administer().exists():
        raise NoneWouldBeLeft
