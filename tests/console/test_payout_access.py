"""Who may open the pages for seasons' steps, results, exports, deleting a mode and webhooks."""

import httpx
import pytest

from boards.models import AuditEntry
from scoring.models import Webhook
from tests.console.staff import grant, mode_row
from tests.support.receiver import idle_webhook
from tests.support.seasons import end_season, start_season

ENDED = "2020-02-01T00:00:00Z"
VIEWING = ["view_mode", "view_season", "view_board", "view_webhook"]


@pytest.fixture
def pages(game):
    """The addresses that only read, and those that change something."""
    start_season(game, [{"id": "gold", "toRank": 1, "reward": {"coins": 77}}])
    game.submit("p1", 1)
    end_season(game)
    game.put("modes/solo/seasons/S6", {"startsAt": "2020-01-01T00:00:00Z", "endsAt": ENDED})
    idle_webhook(game, "main", "msg_1")
    row = mode_row(game)
    mode = f"boards/mode/{row.id}/"
    final, waiting = (f"boards/season/{row.seasons.get(slug=each).id}/" for each in ("S7", "S6"))
    webhook = f"scoring/webhook/{Webhook.objects.get(game=row.game).id}/"
    reading = [
        mode,
        *(final + page for page in ("", "progress/", "results/")),
        *(f"{final}results/{page}/" for page in ("rewards", "changes")),
        f"boards/board/{game.id}:solo:S7/export/?format=csv",
        webhook,
    ]
    changing = [
        *(mode + page for page in ("change/", "delete/")),
        *(waiting + page for page in ("transition/", "finalize/")),
        f"{final}revise/",
        *(f"{webhook}{page}/" for page in ("change", "rotate", "test", "resend", "delete")),
        *(f"{webhook}{page}/" for page in ("retry", "dismiss")),
    ]
    return reading, changing


def opened(client, paths):
    return {client.get(path, follow_redirects=True).status_code for path in paths}


def sent(client, paths):
    return {client.post_form(path).status_code for path in paths}


def test_managers_have_every_page_but_finalizing_again(manager, pages):
    reading, changing = pages
    assert opened(manager, reading) == {200}
    refused = {path.split("/")[-2]: code for path in changing for code in opened(manager, [path])}
    assert {page: code for page, code in refused.items() if code != 200} == {
        "revise": 403,
        "test": 405,
        "resend": 405,
        "retry": 405,
        "dismiss": 405,
    }
    assert sent(manager, reading) == {405}


def test_limit_to_games_holds_on_every_page(sign_in, game, new_game, pages):
    reading, changing = pages
    other = sign_in(games=[new_game().id], is_superuser=True)
    assert opened(other, reading) == sent(other, changing) == {404}
    assert opened(other, changing) == {404, 405}
    for path in ("", "scoring/webhook/", "scoring/webhook/add/"):
        assert game.id not in other.read(path)
    assert "game" in other.refusal("scoring/webhook/add/", game=game.id)
    assert f"{game.id}:main" in sign_in(games=[game.id]).read("")


def test_viewer_reads_everything_and_changes_nothing(sign_in, game, pages):
    reading, changing = pages
    changing = [*changing, "scoring/webhook/add/"]
    user = sign_in(group=None, games=[game.id])
    assert opened(user, [*reading, "scoring/webhook/"]) == sent(user, changing) == {403}
    assert "Needs a person" not in user.read("")
    grant(user.user, *VIEWING)
    assert opened(user, reading) == {200}
    assert opened(user, changing) == sent(user, changing) == {403}
    assert "coins: 77" in user.read(reading[0])
    shown = "".join(user.get(path, follow_redirects=True).text for path in ["", *reading])
    assert [path for path in changing if path in shown] == []
    assert not AuditEntry.objects.filter(actor=f"staff {user.user.username}").exists()


def test_strangers_are_sent_to_sign_in(service, pages):
    with httpx.Client(base_url=f"{service.url}/admin/", trust_env=False) as stranger:
        for path in [*pages[0], *pages[1], "scoring/webhook/", "scoring/webhook/add/"]:
            assert stranger.get(path).headers["location"].startswith("/admin/login/")
