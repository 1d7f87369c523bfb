from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from boards.models import Player
from scoring.models import Bulk, Decision
from tests.console.cheating import play_with_cheats, report
from tests.console.staff import Page, grant, mode_row, rows_of
from tests.moderation.calls import finished, settled, status_of
from tests.moderation.test_bulk import SENT, start
from tests.support.client import ids
from tests.support.moderating import decide, open_cases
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


def confirm(client, path, form):
    """Posts a form whose effect was shown, and gives the page that the browser ends on."""
    return client.post(path, data=form, follow_redirects=True).text


def assert_fresh(html, changed):
    assert f"something changed after it was shown: {changed}" in html
    assert "action" not in Page(html).values and not Page(html).values.get("event_id")


def test_only_what_was_shown_is_decided_and_only_once(moderator, game):
    case = f"moderation/case/{play_with_cheats(game)[1]}/"
    form, _ = shown(moderator, case, action="ban", ban_days="3")
    for change in ({"ban_days": "0"}, {"reason": " "}, {"effect_confirmation": ""}):
        assert moderator.post_form(f"{case}decide/", **form | change).status_code == 200
    assert not decisions(game).exists()
    assert [moderator.post_form(f"{case}decide/", **form).status_code for _ in "12"] == [302, 302]
    assert decisions(game).count() == 1


def test_new_report_refuses_a_dismissal_until_it_has_been_seen(moderator, game):
    case = f"moderation/case/{play_with_cheats(game)[1]}/"
    form, _ = shown(moderator, case, action="dismiss")
    report(game, "ava", "Flies, too")
    html = confirm(moderator, f"{case}decide/", form)
    assert_fresh(html, "the case")
    assert "Flies, too" in html and not decisions(game).exists()


@pytest.mark.parametrize("on", ["case", "player"])
def test_colleague_is_not_overruled_unawares(moderator, game, on):
    case_id, _ = play_with_cheats(game)
    settled(game, game.event("dev", 6000))
    page = f"moderation/case/{case_id}/" if on == "case" else player_page(game, "dev")
    form, _ = shown(moderator, page, action="invalidate", event_id="cheat")
    decide(game, "approve", eventId="cheat", reason="The replay is fair")
    html = confirm(moderator, f"{page}decide/", form)
    assert_fresh(html, "the decisions on this player")
    assert "The replay is fair" in html and status_of(game, "cheat") == "applied"


def test_of_two_corrections_at_once_one_lands(moderator, sign_in, game):
    game.mode()
    game.submit("ava", 270, eventId="typo")
    page, clients = player_page(game, "ava"), (moderator, sign_in())
    forms = [
        shown(client, page, action="correct", event_id="typo", score=score)[0]
        for client, score in zip(clients, ("27", "2,700"), strict=True)
    ]
    with ThreadPoolExecutor() as threads:
        list(threads.map(confirm, clients, [f"{page}decide/"] * 2, forms))
    (made,) = game.get("decisions")["decisions"]
    assert made["score"] in (27, 2700)


def test_undo_is_refused_after_another_decision_on_the_player(moderator, game):
    game.mode()
    game.submit("ava", 1)
    path = f"moderation/decision/{decide(game, 'ban', playerId='ava')['decisionId']}/undo/"
    form, _ = shown(moderator, path, path)
    decide(game, "invalidate", eventId="e1")
    assert_fresh(confirm(moderator, path, form), "the decisions on this player")
    assert decisions(game).count() == 2


def test_searching_for_a_corrected_event_selects_its_replacement(moderator, game):
    game.mode()
    game.fill([game.event("ava", score, eventId=f"run-{score}") for score in (270, 5, 6)])
    replacement = decide(game, "correct", eventId="run-270", score=27)["replacementEventId"]
    decide(game, "invalidate", eventId="run-5")
    game.submit("ava", 30)
    page = player_page(game, "ava")
    assert f"{page}?event=run-270" in moderator.read("boards/player/", q="run-270 ")
    for asked, selected in {"run-270": replacement, "run-5": "", "nothing": "", "": ""}.items():
        assert Page(moderator.read(page, event=asked)).values["event_id"] == selected
    assert "6 · solo · " in moderator.read(page)


def test_unrelated_correction_leaves_the_report_open_and_the_prize_withheld(moderator, game):
    start_season(game, [{"id": "gold", "toRank": 1}])
    game.submit("ava", 900)
    case_id = report(game, "ava", "Too good")
    end_season(game)
    game.put("modes/solo/seasons/S8", {"startsAt": datetime.now(UTC).isoformat()})
    game.fill([game.event("ava", 270, eventId="typo")], "solo:S8")
    page = player_page(game, "ava")
    form, _ = shown(moderator, page, action="correct", event_id="typo", score="27")
    confirm(moderator, f"{page}decide/", form)
    assert decisions(game).count() == 1
    assert [each["caseId"] for each in open_cases(game)] == [case_id]
    assert len(game.get(f"{SEASON}/rewards")["withheld"]) == 1
    decide(game, "dismiss", caseId=case_id)
    eventually(lambda: game.get(f"{SEASON}/rewards")["rewards"])


def test_closed_cases_show_why_they_were_opened_and_their_verdict(moderator, game):
    held, reported = play_with_cheats(game)
    decide(game, "invalidate", eventId="cheat", reason="An edited save")
    decide(game, "ban", playerId="ava", reason="Seen on a stream")
    *_, of_ava, of_dev = rows_of(moderator.read("moderation/case/", game=game.id, state="closed"))
    assert all(part in of_dev for part in ("above the limit", "Invalidate, by", "An edited save"))
    assert all(part in of_ava for part in ("1 report", "Ban, by", "Seen on a stream"))
    for case_id in (held, reported):
        html = moderator.read(f"moderation/case/{case_id}/")
        assert 'id="closed"' in html and not Page(html).values["event_id"]


@pytest.mark.parametrize("score", ["", "many", "1.5", "1e99"])
def test_bad_score_is_an_error_on_its_field(moderator, game, score):
    game.mode()
    game.submit("ava", 1)
    _, html = shown(
        moderator, player_page(game, "ava"), action="correct", event_id="e1", score=score
    )
    assert "score" in Page(html).errors


def test_case_offers_the_event_that_set_the_score_however_old(moderator, game):
    game.mode()
    game.submit("ava", 900, eventId="best")
    game.fill([game.event("ava", score) for score in range(40)])
    html = moderator.read(f"moderation/case/{report(game, 'ava', 'Too good')}/")
    assert '<option value="best">' in html and not Page(html).values["event_id"]


def test_final_season_is_corrected_only_with_its_own_permission(manager, game):
    start_season(game)
    game.fill([game.event("ava", 9), game.event("ben", 8)])
    end_season(game)
    page = player_page(game, "ava")
    form, html = shown(manager, page, action="invalidate", event_id="e1")
    assert f"stay as they are: {game.id}:solo:S7:global" in html
    assert manager.post_form(f"{page}decide/", **form, correct_final="on").status_code == 403
    grant(manager.user, "revise_season")
    form, _ = shown(manager, page, action="invalidate", event_id="e1", correct_final="on")
    manager.post_form(f"{page}decide/", **form)
    eventually(lambda: ids(game.get(f"{SEASON}/results")) == ["ben"])


@pytest.mark.parametrize("in_bulk", [False, True])
def test_invalidated_event_is_offered_for_final_seasons_with_its_rewards(manager, game, in_bulk):
    start_season(game, [{"id": "gold", "toRank": 1}])
    game.fill([game.event("ava", 9, producerId="bad"), game.event("ben", 8), game.event("ava", 1)])
    end_season(game)
    if in_bulk:
        finished(game, start(game, **SENT))
    else:
        decide(game, "invalidate", eventId="e1")
    grant(manager.user, "revise_season")
    page = player_page(game, "ava")
    html = manager.read(page)
    assert '<option value="e1">9 (invalidated)' in html and not Page(html).values["event_id"]
    assert f"season/{mode_row(game).seasons.get().id}/" in html
    form, html = shown(manager, page, action="invalidate", event_id="e1", correct_final="on")
    effect = html.partition('id="effect"')[2].partition("</form>")[0]
    assert "ben" in effect and "gold" in effect
    manager.post_form(f"{page}decide/", **form)
    eventually(lambda: [g["playerId"] for g in game.get(f"{SEASON}/rewards")["rewards"]] == ["ben"])


def test_bulk_ban_is_refused_after_a_dismissal(moderator, game):
    _, reported = play_with_cheats(game)
    path = f"moderation/bulk/cases/?case={reported}"
    form, html = shown(moderator, path, path, action="ban")
    assert "ban 1 player for good" in " ".join(html.split())
    decide(game, "dismiss", caseId=reported)
    assert_fresh(confirm(moderator, path, form), "the selected cases")
    assert not Bulk.objects.filter(game__slug=game.id).exists()


@pytest.mark.parametrize("in_bulk", [False, True])
def test_cheat_who_keeps_sending_scores_can_be_banned(moderator, game, in_bulk):
    case_id, _ = play_with_cheats(game)
    page = f"moderation/bulk/cases/?case={case_id}" if in_bulk else f"moderation/case/{case_id}/"
    form = Page(moderator.read(page)).values | {"action": "ban", "reason": "a test"}
    for status in (200, 302):  # The first post shows the effect, and the second has it.
        settled(game, game.event("dev", 6000))
        report(game, "dev", f"Before the {status}")
        response = moderator.post_form(page if in_bulk else f"{page}decide/", **form)
        assert response.status_code == status
        form = Page(response.text).values
    eventually(lambda: ids(game.top()) == ["ava", "ben", "chloe"])


def test_deciding_all_held_events_is_refused_once_another_is_held(moderator, game):
    held, _ = play_with_cheats(game)
    path = f"moderation/bulk/cases/?case={held}"
    form, _ = shown(moderator, path, path, action="approve")
    settled(game, game.event("dev", 9_999_999))
    assert_fresh(confirm(moderator, path, form), "the selected cases")
    assert not Bulk.objects.filter(game__slug=game.id).exists()


def test_events_are_filtered_by_producer_key_and_time(moderator, game, monkeypatch):
    game.mode()
    for name in ("a1", "b1", "b2", "b3", "a2"):
        game.submit(name, 1, eventId=name, producerId=name[0])
    b3 = game.get("events/b3")

    def listed(**filters):
        rows = rows_of(moderator.read("scoring/event/", game=game.id, **filters))
        return [row.split()[0] for row in rows]

    assert listed(producer_id="a ") == ["a2", "a1"]
    assert listed(key_id=b3["keyId"], since=b3["receivedAt"]) == ["a2", "b3"]
    assert listed(producer_id="b", until=b3["receivedAt"]) == ["b2", "b1"]
    assert listed(key_id="another") == []
    monkeypatch.setattr("scoring.event_log.events.MAX_READ_FOR_A_PAGE", 1)
    pages = [game.get("events", producerId="a")]
    while cursor := pages[-1]["nextCursor"]:
        pages.append(game.get("events", producerId="a", cursor=cursor))
    assert [[each["eventId"] for each in page["events"]] for page in pages] == [["a2"], [], ["a1"]]


def test_bulk_by_producer_decides_what_was_counted_and_can_be_undone(moderator, game):
    game.mode()
    game.fill([game.event(name, 5, producerId=name[0]) for name in ("a1", "a2", "b1")])
    path = "moderation/bulk/add/"
    form, html = shown(moderator, path, path, producer_id="a", action="invalidate")
    assert "invalidate 2 events" in " ".join(html.split())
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
