import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

from boards.models import Mode
from boards.ranking import index
from foundation.stores import redis
from moderation.privacy import erasure
from scoring import tasks
from tests.moderation.calls import erase, erase_fully, report
from tests.support.client import body_of, ids, problem_of, scores
from tests.support.moderating import decide, undo
from tests.support.racing import at_once
from tests.support.seasons import SEASON, end_season, revise, start_season
from tests.support.stores import someone_waits_for, traces
from tests.support.story import at
from tests.support.waiting import eventually

COUNTRY = "TV"  # No other test uses it.
# Standings with the country of their members. These tests' modes have no tiebreaks.
STANDINGS = r"""(
    SELECT substring(encode(substring(member FROM 17), 'escape') FROM '\\000.(..)') AS country
    FROM boards_standing
)"""


def tables_with_country():
    with connection.cursor() as cursor:
        for table in (
            "boards_player",
            "boards_formercountry",
            "boards_standing",
            "boards_finalentry",
        ):
            rows = STANDINGS if table == "boards_standing" else table
            cursor.execute(f"SELECT FROM {rows} AS own WHERE country = %s", [COUNTRY])
            if cursor.rowcount:
                yield table


@pytest.fixture
def mark():
    """The player's ID, and a part of everything else that is theirs."""
    return f"m{secrets.token_hex(8)}"


def leave_traces(game, mark):
    schedules = [
        {"every": "manual", "rewards": [{"id": "gold", "toRank": 2}]},
        {"every": "all-time"},
    ]
    game.mode(policy="latest", schedules=schedules, countryBoards=True, checks={"maxScore": 100})
    game.put(SEASON, {"startsAt": "2026-10-01T00:00:00Z"})
    about = {"playerName": f"{mark} name", "country": COUNTRY, "metadata": {"device": mark}}
    events = [
        game.event(mark, score, at(f"10:0{n}"), eventId=f"{mark}-{n}", **about)
        for n, score in enumerate([500, 60, 50])
    ]
    game.fill([*events, game.event("ava", 70, at("10:00")), game.event("ben", 1, at("10:00"))])
    game.befriend("ava", mark, "ben")
    game.befriend(mark, "ava")
    why = {"reason": f"About {mark}"}
    case_id = body_of(report(game, mark, eventId=f"{mark}-0", **why), 201)["caseId"]
    body_of(report(game, "ava", game.token(mark), **why), 201)
    body_of(game.call("POST", f"cases/{case_id}/notes", {"text": mark}), 201)
    decide(game, "invalidate", eventId=f"{mark}-0", headers={"Idempotency-Key": mark}, **why)
    decide(game, "correct", eventId=f"{mark}-2", score=55, **why)
    undo(game, decide(game, "ban", playerId=mark, **why), **why)
    return events


@pytest.mark.parametrize("state", ["review", "finalized", "archived"])
def test_erasure_leaves_no_trace(game, mark, receiver, state):
    receiver.subscribe(game)
    events = leave_traces(game, mark)
    end_season(game, until=state)
    if state != "review":
        revise(game)
    token = game.token(mark)
    assert "boards_standing" in tables_with_country()
    assert {"boards_player", "scoring_storedevent", "boards_standing"} < set(traces(mark))
    assert any(isinstance(each, bytes) for each in traces(mark))

    erase_fully(game, mark)
    assert (traces(mark), list(tables_with_country())) == ([], [])
    assert problem_of(game.read("solo:all-time", "top", by=token)) == (401, "unauthenticated")
    assert {(each["status"], each["duplicate"]) for each in game.batch(events)} == {
        ("rejected", True)
    }
    redis.client().delete(*index_keys_of_all_time(game))
    eventually(lambda: ids(game.top("solo:all-time")) == ["ava", "ben"])
    assert ids(game.top("solo:S7")) == ["ava", *([] if state == "review" else [None]), "ben"]
    game.settle("solo:all-time")
    assert (traces(mark), list(tables_with_country())) == ([], [])


def index_keys_of_all_time(game):
    prefix = index.key_prefix(Mode.objects.get(game__slug=game.id).uid, "all-time", "global")
    return list(redis.client().scan_iter(prefix + b"*", count=10_000))


def test_erasure_is_not_finished_while_a_deleted_mode_names_the_player(game, mark, workers):
    game.mode()
    game.submit(mark, 1)
    with workers.paused(tasks.purge):
        assert game.call("DELETE", "modes/solo", confirm="solo").is_success
        assert erase(game, mark) == {"finished": False}
    erase_fully(game, mark)
    assert traces(mark) == []


def test_named_score_racing_an_erasure_falls_wholly_on_one_side(game, mark):
    game.mode()
    game.submit(mark, 1)
    blank = "UPDATE boards_player SET external_id = NULL WHERE external_id = %s"
    with ThreadPoolExecutor(1) as pool, transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(blank, [mark])
        sent = pool.submit(game.post, game.event(mark, 2, eventId="raced", playerName="New"))
        eventually(lambda: someone_waits_for("transactionid"))
    body_of(sent.result(), 202)
    assert [each["eventId"] for each in game.get(f"players/{mark}/export")["events"]] == ["raced"]


def test_new_event_starts_a_new_player_who_is_still_banned(game):
    game.mode(policy="cumulative")
    game.submit("ava", 1, playerName="Ava")
    ban = decide(game, "ban", playerId="ava")
    erase_fully(game, "ava")
    game.fill([game.event("ava", 10)])
    assert ids(game.top()) == []
    undo(game, ban)
    assert (scores(game.top()), game.top()["entries"][0]["name"]) == ([("ava", 10)], None)
    body_of(game.read("solo", "top", by=game.token("ava")))


def test_player_erased_before_finalizing_is_not_in_the_results(story, monkeypatch):
    monkeypatch.setattr(erasure, "finish", lambda *_: True)  # The workers have yet to get to it.
    end_season(story, until="review")
    erase(story, "ava")
    end_season(story)
    assert ids(story.get(f"{SEASON}/results")) == ["ben", "chloe", "dev", "eli"]


def test_archive_is_paged_past_erased_players_among_exact_ties(game):
    start_season(game)
    game.fill([game.event(each, 1, at("10:00")) for each in "abcde"])
    end_season(game, until="archived")
    at_once(lambda each: erase_fully(game, each), "bd")
    revise(game)
    for limit in (1, 2):
        forward = game.pages("solo:S7", limit=limit)
        back = game.pages("solo:S7", first=forward[-1], follow="previousCursor", limit=limit)
        for pages in (forward, back[::-1]):
            assert [each for page in pages for each in ids(page)] == ["a", None, "c", None, "e"]


def test_revision_that_overtakes_an_erasure_keeps_the_order_of_ties(game, monkeypatch):
    monkeypatch.setattr(erasure, "finish", lambda *_: True)
    start_season(game)
    game.fill([game.event(each, 1, at("10:00")) for each in "abc"])
    end_season(game)
    erase(game, "b")
    revise(game)
    assert ids(game.get(f"{SEASON}/results")) == ["a", None, "c"]


def test_export_holds_the_countries_that_they_have_left(game):
    for country in ("JP", "DE", "FR"):
        game.player("ava", country=country)
    exported = game.get("players/ava/export")
    left = [each["country"] for each in exported["formerCountries"]]
    assert (exported["country"], left[-2:]) == ("FR", ["JP", "DE"])


@pytest.mark.parametrize("name", ["李雷", "مريم", "🙂", "<b>x</b>", "=1+1"])
def test_name_comes_through_a_recount_and_an_export_unchanged(game, name):
    game.mode()
    game.submit("ava", 1, eventId="one", playerName=name)
    decide(game, "correct", eventId="one", score=2)
    assert game.top()["entries"][0]["name"] == game.get("players/ava/export")["name"] == name
