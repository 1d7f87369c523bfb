import threading

import pytest
from django.contrib.auth.models import Group

from boards.models import ApiKey
from console.screens import keys
from tests.console.staff import new_user

# The browser hangs up on the first request as it sends the second.
CLICK_AGAIN_SOON = "button => { button.click(); setTimeout(() => button.click(), 300) }"


@pytest.mark.long
def test_double_click_makes_one_key_and_shows_it(open_console, game, monkeypatch):
    page, create_key, sent = open_console(), keys.create_key, []
    is_sent_twice = threading.Event()

    def note(request):
        if request.method == "POST":
            sent.append(request)
        if len(sent) == 2:
            is_sent_twice.set()

    def slowly(*arguments, **options):
        is_sent_twice.wait(10)
        return create_key(*arguments, **options)

    monkeypatch.setattr(keys, "create_key", slowly)
    page.goto(f"/admin/boards/apikey/add/?game={game.id}")
    page.on("request", note)
    page.get_by_label("Name").fill("clicked")
    page.get_by_role("button", name="Create key").evaluate(CLICK_AGAIN_SOON)
    shown = page.locator("[data-shown-once]").inner_text()
    assert len(sent) == 2
    assert ApiKey.objects.get(game__slug=game.id, name="clicked").prefix in shown


@pytest.mark.long
def test_account_forms_do_not_scroll_sideways(open_console):
    user = new_user(is_superuser=True)
    page = open_console(user)
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        for path in (f"user/{user.id}/change", f"group/{Group.objects.first().id}/change"):
            page.goto(f"/admin/auth/{path}/")
            page.evaluate(
                "document.querySelectorAll('details').forEach((each) => each.open = true)"
            )
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
