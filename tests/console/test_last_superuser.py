import pytest
from django.contrib.auth.models import User

from console.screens.accounts import able_to_administer
from tests.console.staff import Page, forms_of, grant
from tests.support.racing import at_once

REFUSED = "nobody could then administer"


@pytest.fixture
def root(sign_in):
    User.objects.update(is_superuser=False)  # Those of earlier tests.
    return sign_in(is_superuser=True)


def without(client, user, flag=None):
    """The user's form, with one box unticked."""
    path = f"auth/user/{user.id}/change/"
    form = Page(client.read(path)).values
    return path, {name: value for name, value in form.items() if name != flag}


def test_only_superuser_cannot_be_taken_away(root, sign_in):
    path = f"auth/user/{root.user.id}/"

    def check_refused():
        page = root.read(f"{path}change/")
        assert REFUSED in page and "uccessfully" not in page
        assert list(able_to_administer()) == [root.user]

    for flag in ("is_superuser", "is_active", "is_staff"):
        change, form = without(root, root.user, flag)
        root.post_form(change, **form)
        check_refused()
    root.submit(f"{path}delete/")
    check_refused()
    asked = root.post_form("auth/user/", action="delete_selected", _selected_action=root.user.id)
    root.post_form("auth/user/", **forms_of(asked.text)[-1].values)
    check_refused()

    no_password = {"usable_password": "false", "unset-password": "yes"}
    root.submit(f"{path}password/", **no_password)
    clerk = sign_in()
    grant(clerk.user, "change_user")
    clerk.submit(f"{path}change/", limited="on")
    assert REFUSED in clerk.read(f"{path}change/")
    assert list(able_to_administer()) == [root.user]


def test_two_superusers_cannot_demote_each_other_at_once(root, sign_in):
    other = sign_in(is_superuser=True)
    forms = {root: without(root, other.user, "is_superuser")}
    forms[other] = without(other, root.user, "is_superuser")
    at_once(lambda client: client.post_form(forms[client][0], **forms[client][1]), list(forms))
    assert able_to_administer().count() == 1
