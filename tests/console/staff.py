"""Staff accounts, and the console as a client without a browser sees it."""

import itertools
import re
import secrets
from dataclasses import dataclass
from html import unescape
from html.parser import HTMLParser

import httpx
from django.contrib.auth.models import Group, Permission, User
from django.utils.html import strip_tags

from boards.models import Game, Mode, StaffAccess

PASSWORD = secrets.token_urlsafe()
_numbers = itertools.count(1)


def new_user(games=None, group="Season managers", **fields):
    """`games` are the IDs of those to which the user is limited."""
    name = f"staff-{next(_numbers)}"
    user = User.objects.create_user(name, password=PASSWORD, is_staff=True, **fields)
    if group:
        user.groups.add(Group.objects.get(name=group))
    if games is not None:
        StaffAccess.objects.create(user=user).games.set(Game.objects.filter(slug__in=games))
    return user


def grant(user, *codenames):
    user.user_permissions.add(*Permission.objects.filter(codename__in=codenames))


def rows_of(html, element_id=None):
    """The text of each row of the first table, or of the first from an element on."""
    html = html.partition(f'id="{element_id}"')[2] if element_id else html
    body = html.partition("<tbody>")[2].partition("</tbody>")[0]
    return [" ".join(strip_tags(row).split()) for row in re.findall("<tr.*?</tr>", body, re.S)]


def mode_row(game, mode="solo"):
    return Mode.objects.get(game__slug=game.id, slug=mode)


def mode_path(game):
    return f"boards/mode/{mode_row(game).id}/change/"


class Page(HTMLParser):
    """What a page's fields would post if left alone, and the errors beside each field."""

    def __init__(self, html):
        super().__init__()
        self.values, self.errors = {}, {}
        self._select = self._errors_of = self._textarea = None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        has = dict(attributes)
        if tag == "select":
            self._select = has.get("name")
        elif tag == "option" and ("selected" in has or self._select not in self.values):
            self.values[self._select] = has["value"]
        elif tag == "input" and "name" in has:
            if has.get("type") not in ("checkbox", "radio") or "checked" in has:
                self.values[has["name"]] = has.get("value", "on" if "checked" in has else "")
        elif tag == "textarea":
            self._textarea = has["name"]
        elif tag == "ul" and has.get("class") == "errorlist":
            self._errors_of = has["id"].removeprefix("id_").removesuffix("_error")

    def handle_data(self, data):
        if self._textarea:
            self.values[self._textarea], self._textarea = data.removeprefix("\n"), None
        if self._errors_of:
            self.errors[self._errors_of], self._errors_of = data, None


@dataclass
class Form:
    """A form that posts: where to, what it would send if left alone, and its buttons' values."""

    action: str
    values: dict
    buttons: dict


def forms_of(html):
    found = []
    for tag, inner in re.findall(r'(<form\b[^>]*method="post"[^>]*>)(.*?)</form>', html, re.S):
        buttons = {}
        for attributes, label in re.findall(r"<button\b([^>]*)>(.*?)</button>", inner, re.S):
            name = _attribute(attributes, "name")
            value = {name: _attribute(attributes, "value")} if name else {}
            buttons[" ".join(strip_tags(label).split())] = value
        found.append(Form(_attribute(tag, "action"), Page(inner).values, buttons))
    return found


def _attribute(tag, name):
    found = re.search(f' {name}="(.*?)"', tag)
    return unescape(found[1]) if found else ""


class StaffClient(httpx.Client):
    def __init__(self, url, user):
        super().__init__(base_url=f"{url}/admin/", timeout=30, trust_env=False, verify=False)
        self.user = user

    def __enter__(self):
        super().__enter__()
        response = self.submit("login/", username=self.user.username, password=PASSWORD)
        assert response.status_code == 302
        return self

    def read(self, path, **params):
        response = self.get(path, params=params or None)
        assert response.status_code == 200, path
        return response.text

    def post_form(self, path, **fields):
        return self.post(path, data={"csrfmiddlewaretoken": self.cookies["csrftoken"]} | fields)

    def submit(self, path, /, **changes):
        """Open a form, change some of its fields, and post it."""
        return self.post_form(path, **Page(self.read(path)).values | changes)

    def replace(self, path, /, **fields):
        """Open a form, and post these fields alone, with its confirmation."""
        confirmation = Page(self.read(path)).values["confirmation"]
        return self.post_form(path, confirmation=confirmation, **fields)

    def button(self, path, label):
        """Open a page, and give a function that presses its first button with this label."""
        form = next(each for each in forms_of(self.read(path)) if label in each.buttons)
        url, sent = self.base_url.join(form.action or path), form.values | form.buttons[label]
        return lambda **changes: self.post_form(url, **sent | changes)

    def refusal(self, path, /, **changes):
        response = self.submit(path, **changes)
        assert response.status_code == 200
        return Page(response.text).errors
