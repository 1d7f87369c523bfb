"""Restores a stored release, upgrades it as an operator would, and tries what its users hold."""

from datetime import datetime
from unittest import mock

import psycopg
import time_machine
from django.conf import settings
from django.contrib.auth.models import User

from boards import restores
from boards.models import Board, Season, Standing
from boards.scopes import kind_of
from console.sign_in import second_factor
from tests.console import staff
from tests.support.client import GameClient, body_of, problem_of, scores
from tests.support.commands import flowrank
from tests.support.moderating import decide, undo
from tests.support.receiver import receiving
from tests.support.service import serving
from tests.support.waiting import eventually
from tests.upgrade.answers import ask, differences
from tests.upgrade.owed import wait_until_nothing_is_owed


def check(release):
    facts = release.facts()
    with psycopg.connect(settings.DATABASE_URL) as database:
        database.execute(release.dump())
    _run("migrate")
    assert restores.is_holding()  # Loading a dump is a restore.
    _boards_have_their_kinds()
    _run("resume", "--take-over")  # The dump was made elsewhere.
    # At the time of the dump, no season or token has ended since.
    with (
        time_machine.travel(datetime.fromisoformat(facts["storedAt"])),
        serving() as service,
        receiving() as receiver,
    ):
        game, owing = (GameClient(service.url, **each) for each in facts["games"])
        with service.workers.paused():  # Nothing may be sent to the address in the dump.
            owing.put("webhooks/late", {"url": receiver.url})
        service.workers.beating.set()
        wait_until_nothing_is_owed()
        _archives_lose_their_standings()
        _run("rebuild")
        _run("verify")
        _answers_are_the_same(release.answers(), [game, owing])
        _owed_messages_arrive(receiver, facts["webhookSecret"])
        _credentials_work(game, facts)
        _staff_sign_in(game, facts)
        _old_events_are_duplicates(game, facts["events"])
        _grants_keep_their_ids(game, release.answers())
        _old_rollovers_are_rerun(game)
        _ranking_goes_on(game, facts["decision"])


def _run(*command):
    status, output = flowrank(*command)
    assert status == 0, output


def _boards_have_their_kinds():
    boards = Board.objects.values_list("scope", "kind", "has_index")
    for scope, *stored in boards:
        assert stored == [kind_of(scope).name, kind_of(scope).has_index], scope
    assert len({kind for _, kind, _ in boards}) >= 6


def _archives_lose_their_standings():
    assert Season.objects.filter(state="archived", has_scores=True).exists()
    eventually(lambda: not Standing.objects.filter(season__state="archived").exists())


def _answers_are_the_same(answers, games):
    found = [
        difference
        for path, was in answers.items()
        for difference in differences(was, ask(games, path), path)
    ]
    assert not found, "\n".join(found)


def _owed_messages_arrive(receiver, secret):
    assert {each.type for each in receiver.received} == {"webhook.test", "rewards.granted"}
    assert all(each.is_signed_with(secret) for each in receiver.received)


def _credentials_work(game, facts):
    assert game.friends(by=facts["token"])["me"]["playerId"] == "ava"
    assert game.read("race", "top", by=facts["revokedKey"]).status_code == 401
    body_of(game.post(game.event("ava", 99, modeId="race", eventId="a"), facts["limitedKey"]), 202)
    elsewhere = game.event("ava", 1, modeId="war", eventId="b")
    assert game.post(elsewhere, facts["limitedKey"]).status_code == 403


def _staff_sign_in(game, facts):
    with (
        mock.patch.object(staff, "PASSWORD", facts["password"]),
        staff.StaffClient(game.url, User.objects.get(username=facts["staff"])) as console,
    ):
        assert len(staff.rows_of(console.read("boards/game/"))) == 1
    for username, code in facts["recoveryCodes"].items():
        assert second_factor.accepts(User.objects.get(username=username), code)


def _old_events_are_duplicates(game, events):
    """One of them has been pruned."""
    for event in events:
        assert body_of(game.post(event), 200, 202)["duplicate"]
        assert problem_of(game.post(event | {"score": 1}))[:2] == (409, "event_conflict")


def _grants_keep_their_ids(game, answers):
    """In a new revision of each final season, and after one of its winners is erased."""
    stored = {path: was for path, was in answers.items() if path.endswith("/rewards")}
    assert stored
    revised = {}
    for path, was in stored.items():
        revisions = path.removesuffix("rewards") + "revisions"
        assert game.call("POST", revisions, {"reason": "After the upgrade"}).is_success
        wait_until_nothing_is_owed()
        revised[path] = game.get(path)
        assert revised[path]["revision"] == was["revision"] + 1
        # It takes in the ban of one winner, so not every prize stays where it was.
        before, after = (_ids_by_prize(page) for page in (was, revised[path]))
        kept = before.keys() & after.keys()
        assert kept, path
        assert all(after[prize] == before[prize] for prize in kept), path
    body_of(game.call("DELETE", "players/zoë"), 200, 202)
    wait_until_nothing_is_owed()
    for path, was in revised.items():
        assert [*_ids_by_prize(game.get(path)).values()] == [*_ids_by_prize(was).values()], path


def _ids_by_prize(page):
    """An erased winner is told from another by their rank."""
    return {
        (each["tierId"], each["playerId"] or each["rank"]): each["grantId"]
        for each in page["rewards"]
    }


def _old_rollovers_are_rerun(game):
    def promoted():
        wait_until_nothing_is_owed()
        path = "modes/weekly/seasons/2026-W24/league"
        return [p for p in ("ava", "ben", "cheat") if game.get(f"{path}/{p}")["nextTier"] == "gold"]

    assert promoted() == ["ben"]  # A week earlier.
    events = game.get("events", modeId="weekly", playerId="ava")["events"]
    event = next(each for each in events if each["seasonIds"] == ["2026-W24"])
    ban = decide(game, "ban", playerId="ben", correctFinal=True)
    assert promoted() == []
    correction = decide(game, "correct", eventId=event["eventId"], score=99, correctFinal=True)
    assert promoted() == ["ava"]
    for decision in (ban, correction):
        undo(game, decision, correctFinal=True)
        wait_until_nothing_is_owed()
    assert promoted() == ["ben"]


def _ranking_goes_on(game, decision_id):
    undo(game, {"decisionId": decision_id})
    game.submit("newcomer", 995, tiebreaks=[0], eventId="c")
    game.submit("cheat", 1000, tiebreaks=[0], eventId="d")
    wait_until_nothing_is_owed()
    assert scores(game.top(limit=2)) == [("newcomer", 995), ("ava", 990)]
