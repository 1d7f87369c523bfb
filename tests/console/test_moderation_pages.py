import pytest

from boards.models import Player
from moderation.models import Bulk, Decision
from tests.console.cheating import play_with_cheats, report
from tests.console.staff import Page, grant, mode_row
from tests.support.client import ids
from tests.support.seasons import SEASON, end_season, start_season
from tests.support.waiting import eventually


@pytest.fixture
def moderator(sign_in, game):
    return sign_in(games=[game.id], group="Moderators")


def shown(client, path, action_path=None, **choices):
    """The form as it stands once its effect is shown, and that page."""
    form = Page(client.read(path)).values | {"reason": "a test"} | choices
    response = client.post_form(action_path or f"{path}decide/", **form)
    assert response.status_code == 200
    return Page(response.text).values, response.text


def player_page(game, player_id):
    return f"boards/player/{Player.objects.get(game__slug=game.id, external_id=player_id).id}/"


def decisions(game):
    return Decision.objects.filter(game__slug=game.id)


def test_only_what_was_shown_is_decided_and_only_once(moderator, game):
    case = f"moderation/case/{play_with_cheats(game)[1]}/"
    form, _ = shown(moderator, case, action="ban", ban_days="3")
    for change in ({"ban_days": "0"}, {"reason": " "}, {"seen": "x"}, {"shown_at": ""}):
        assert moderator.post_form(f"{case}decide/", **form | change).status_code == 200
    assert not decisions(game).exists()
    assert [moderator.post_form(f"{case}decide/", **form).status_code for _ in "12"] == [302, 302]
    assert decisions(game).count() == 1


def test_new_report_refuses_a_dismissal_until_it_has_been_seen(moderator, game):
    case = f"moderation/case/{play_with_cheats(game)[1]}/"
    form, _ = shown(moderator, case, action="dismiss")
    report(game, "ava", "Flies, too")
    html = moderator.post_form(f"{case}decide/", **form).text
    assert "A new report: <bdi>Flies, too" in html
    assert not decisions(game).exists()
    form = Page(moderator.post_form(f"{case}decide/", **Page(html).values).text).values
    assert moderator.post_form(f"{case}decide/", **form).status_code == 302


@pytest.mark.parametrize("score", ["", "many", "1.5", "1e99"])
def test_bad_score_is_an_error_on_its_field(moderator, game, score):
    game.mode()
    game.submit("ava", 1)
    _, html = shown(moderator, player_page(game, "ava"), action="correct", score=score)
    assert "score" in Page(html).errors


def test_case_offers_the_event_that_set_the_score_however_old(moderator, game):
    game.mode()
    game.submit("ava", 900, eventId="best")
    game.fill([game.event("ava", score) for score in range(40)])
    html = moderator.read(f"moderation/case/{report(game, 'ava', 'Too good')}/")
    assert Page(html).values["event_id"] == "best"


def test_final_season_is_corrected_only_with_its_own_permission(manager, game):
    start_season(game)
    game.fill([game.event("ava", 9), game.event("ben", 8)])
    end_season(game)
    page = player_page(game, "ava")
    form, html = shown(manager, page, action="invalidate")
    assert f"stay as they are: {game.id}:solo:S7:global" in html
    assert manager.post_form(f"{page}decide/", **form, correct_final="on").status_code == 403
    grant(manager.user, "revise_season")
    form, _ = shown(manager, page, action="invalidate", correct_final="on")
    manager.post_form(f"{page}decide/", **form)
    eventually(lambda: ids(game.get(f"{SEASON}/results")) == ["ben"])


def test_bulk_by_producer_decides_what_was_counted_and_can_be_undone(moderator, game):
    game.mode()
    game.fill([game.event(name, 5, producerId=name[0]) for name in ("a1", "a2", "b1")])
    path = "moderation/bulk/add/"
    form, html = shown(moderator, path, path, producer_id="a", action="invalidate")
    assert "2 events" in html
    game.submit("a3", 1, producerId="a")
    (progress,) = {moderator.post_form(path, **form).headers["location"] for _ in "12"}
    progress = progress.removeprefix("/admin/")
    eventually(lambda: "Finished: 2 of 2" in moderator.read(progress))
    eventually(lambda: ids(game.top()) == ["b1", "a3"])
    assert moderator.submit(f"{progress}undo/", reason="a test").status_code == 302
    eventually(lambda: game.top()["playerCount"] == 4)


def test_bulk_on_selected_cases_empties_them_from_the_queue(moderator, game):
    held, reported = play_with_cheats(game)
    assert f"case/{reported}/" not in moderator.read("moderation/case/", why="held")
    path = f"moderation/bulk/cases/?case={held}&case={reported}"
    form, _ = shown(moderator, path, path, action="approve")
    moderator.post_form(path, **form)
    eventually(lambda: Bulk.objects.get(game__slug=game.id).finished_at)
    queue = moderator.read("moderation/case/")
    assert (f"case/{held}/" in queue, f"case/{reported}/" in queue) == (False, True)


def test_search_finds_by_id_by_event_and_by_the_start_of_a_name(moderator, game):
    game.mode()
    game.submit("p1", 1, eventId="match/1", playerName="Neon_Otter")
    page = player_page(game, "p1")
    for asked in ("p1", "match/1", "nEON_", " neon_otter "):
        assert page in moderator.read("boards/player/", q=asked), asked
    for asked in ("p", "otter", "%", "n_on", "\x00", "x" * 500):
        assert page not in moderator.read("boards/player/", q=asked), asked


def test_erased_player_is_named_on_no_screen(manager, game):
    start_season(game, [{"id": "gold", "toRank": 1}])
    game.submit("forget-me", 9)
    case = f"moderation/case/{report(game, 'forget-me', 'Too good')}/"
    end_season(game)
    page = player_page(game, "forget-me")
    assert manager.get(f"{page}export/").json()["events"][0]["score"] == 9
    assert "confirm" in manager.refusal(f"{page}erase/", confirm="forget")
    assert manager.submit(f"{page}erase/", confirm="forget-me").status_code == 302
    eventually(lambda: ids(game.top("solo:S7")) == [None])
    results = f"boards/season/{mode_row(game).seasons.get().id}/results/"
    lists = [f"scoring/event/?game={game.id}", f"moderation/case/?game={game.id}&state=closed"]
    for path in (
        page,
        case,
        results,
        f"{results}rewards/",
        f"boards/board/{game.id}:solo:S7/",
        *lists,
    ):
        html = manager.read(path)
        assert "forget-me" not in html and ">None<" not in html and "rased" in html, path


def test_finalize_screen_names_what_blocks_it(manager, game):
    start_season(game, checks={"maxScore": 10})
    game.post(game.event("ava", 11))
    end_season(game, until="review")
    path = f"boards/season/{mode_row(game).seasons.get().id}/finalize/"
    eventually(lambda: "1 of its events" in manager.read(path))
