from tests.console.staff import Page
from tests.support.client import scores
from tests.support.faults import POISON, failing
from tests.support.moderating import open_cases


def test_moderator_sees_why_an_event_was_set_aside_and_retries_it(sign_in, game):
    moderator = sign_in(games=[game.id], group="Moderators")
    game.mode()
    with failing():
        game.fill([game.event("ava", 5, eventId=POISON)])
    case = f"moderation/case/{open_cases(game)[0]['caseId']}/"
    for html in (moderator.read("moderation/case/?why=failed"), page := moderator.read(case)):
        assert "Could not be applied: <code>ZeroDivisionError</code>" in html
        assert "a secret" not in html
    assert 'value="retry"' in page
    form = Page(page).values | {"action": "retry", "event_id": POISON, "reason": "fixed"}
    shown = Page(moderator.post_form(f"{case}decide/", **form).text).values
    assert moderator.post_form(f"{case}decide/", **shown).status_code == 302
    assert scores(game.top()) == [("ava", 5)]
