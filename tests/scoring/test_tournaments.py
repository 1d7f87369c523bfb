"""A manual season's cap on attempts, and its required entry."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from unittest import mock

from django.db import connection

from boards import locks
from boards.access.authentication import Caller
from boards.models import Entrant, Game, Mode
from foundation.stores.pooling import own_connection
from scoring.accepting import accept, attempts
from scoring.accepting.accept import Accepted, accept_patiently
from scoring.accepting.submission import parse
from tests.moderation.calls import erase
from tests.scoring.importing.conftest import import_file  # noqa: F401
from tests.support.client import body_of, problem_of, scores
from tests.support.moderating import decide
from tests.support.seasons import SEASON, end_season, every_page
from tests.support.service import extra_key
from tests.support.waiting import eventually

START = {"startsAt": "2026-10-01T00:00:00Z"}
AVA = f"{SEASON}/entrants/ava"


def start(game, *other_schedules, **terms):
    game.mode(schedules=[{"every": every} for every in ("manual", *other_schedules)])
    return game.put(SEASON, START | terms)


def outcomes(results):
    return [each["error"]["code"] if "error" in each else each["duplicate"] for each in results]


def entrants_of(game):
    return Entrant.objects.filter(player__game__slug=game.id)


def test_cap_is_exact_within_a_batch_and_duplicates_spend_nothing(game):
    start(game, maxAttempts=3)
    first, second, third, fourth = (game.event("ava", score) for score in range(1, 5))
    game.show(first)
    batch = [first, second, second, second | {"score": 9}, third, fourth, third, first]
    expected = [True, False, True, "event_conflict", False, "no_attempts_left", True, True]
    assert outcomes(game.batch([*batch, game.event("ben", 1)])) == [*expected, False]
    assert problem_of(game.post(fourth)) == (422, "no_attempts_left", "playerId")
    eventually(lambda: scores(game.top()) == [("ava", 3), ("ben", 1)])
    mine = game.get(AVA, by=game.token("ava"))
    assert (mine["entered"], mine["attemptsUsed"], mine["attemptsLeft"]) == (True, 3, 0)


def test_cap_is_exact_when_connections_race(game):
    start(game, maxAttempts=2)
    row = Game.objects.get(slug=game.id)
    sender = Caller(
        game_id=row.id,
        game=row.slug,
        game_secret=bytes(row.secret),
        key_id=0,
        key_prefix="",
        role="server",
        modes=frozenset(),
        scopes=frozenset(),
    )

    def send(event):
        with closing(connection):
            return accept_patiently([parse(event, sender)], lambda: datetime.now(UTC))[0]

    events = [game.event(f"p{n // 6}", n) for n in range(30)]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(send, events))
    taken = [e["playerId"] for e, a in zip(events, answers, strict=True) if isinstance(a, Accepted)]
    assert taken == [f"p{n // 2}" for n in range(10)]
    assert [each.attempts_used for each in entrants_of(game)] == [2] * 5


def test_stalled_holder_of_the_attempts_lock_holds_up_no_entry_and_no_other_mode(game):
    start(game, maxAttempts=1, requiresEntry=True)
    game.mode("duo")
    held = Mode.objects.get(game__slug=game.id, slug="solo").id
    with (
        ThreadPoolExecutor(1) as pool,
        own_connection() as stalled,
        mock.patch.object(attempts, "apply_terms", wraps=attempts.apply_terms) as apply_terms,
    ):
        stalled.execute(*locks.sql.call("own", kind=locks._ATTEMPTS, id=held))
        stalled.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        assert body_of(game.call("PUT", AVA))["entered"]
        waiting = pool.submit(game.post, game.event("ava", 1))
        eventually(lambda: apply_terms.called)
        assert game.post(game.event("ben", 1, modeId="duo")).is_success
        assert game.get(AVA)["attemptsUsed"] == 0
    assert waiting.result().is_success
    assert game.get(AVA)["attemptsUsed"] == 1


def test_process_that_stalls_after_storing_has_already_committed(game):
    start(game, maxAttempts=2)
    store, seen = accept._store, []

    def store_and_look(*args):
        row_ids = store(*args)
        seen.append(game.get(AVA)["attemptsUsed"])  # Through another connection.
        return row_ids

    with mock.patch.object(accept, "_store", store_and_look):
        assert game.post(game.event("ava", 1, playerName="Ava")).is_success
    assert seen[-1] == 1


def test_entrants_are_listed_in_order_of_entry_with_their_attempts(game):
    start(game, maxAttempts=2, requiresEntry=True)
    for method, player in [("PUT", "cy"), ("PUT", "ava"), ("PUT", "ben"), ("DELETE", "cy")]:
        body_of(game.call(method, f"{SEASON}/entrants/{player}"))
    game.batch([game.event("ava", 1), game.event("dev", 1)])
    listed = every_page(game, f"{SEASON}/entrants", "entrants", limit=2)
    assert [(each["playerId"], each["entered"], each["attemptsLeft"]) for each in listed] == [
        ("cy", False, 2),
        ("ava", True, 1),
        ("ben", True, 2),
    ]


def test_only_entered_players_score_and_entering_again_gains_no_attempt(game):
    start(game, maxAttempts=2, requiresEntry=True)
    event = game.event("ava", 5)
    assert problem_of(game.post(event)) == (422, "not_entered", "playerId")
    elsewhere = extra_key(game, modes=["duo"])
    assert problem_of(game.call("PUT", AVA, by=elsewhere)) == (403, "forbidden")
    assert body_of(game.call("PUT", AVA))["attemptsLeft"] == 2
    game.show(event)
    assert body_of(game.call("DELETE", AVA))["entered"] is False
    assert outcomes(game.batch([event, game.event("ava", 6)])) == [True, "not_entered"]
    assert scores(game.top()) == [("ava", 5)]
    assert body_of(game.call("PUT", AVA))["attemptsLeft"] == 1
    end_season(game, until="review")
    assert problem_of(game.call("PUT", AVA)) == (422, "season_closed")


def test_refused_event_counts_in_other_seasons_unless_it_named_the_tournament(game):
    start(game, "all-time", maxAttempts=1)
    assert game.submit("ava", 1)["seasonIds"] == ["S7", "all-time"]
    assert game.submit("ava", 2)["seasonIds"] == ["all-time"]
    named = [game.event("ava", 3, seasonId=each) for each in ("S7", "current", "all-time")]
    assert outcomes(game.batch(named)) == ["no_attempts_left", "no_attempts_left", False]
    assert (scores(game.top()), game.get(AVA)["attemptsUsed"]) == ([("ava", 1)], 1)


def test_decisions_neither_spend_nor_return_attempts(game):
    start(game, maxAttempts=3)
    decide(game, "invalidate", eventId=game.submit("ava", 1)["eventId"])
    decide(game, "correct", eventId=game.submit("ava", 2)["eventId"], score=3)
    assert game.get(AVA)["attemptsLeft"] == 1


def test_terms_stay_when_left_out_and_a_raised_cap_holds_at_once(game):
    start(game, maxAttempts=1)
    game.submit("ava", 1)
    assert game.put(SEASON, START | {"endsAt": "2100-01-01T00:00:00Z"})["maxAttempts"] == 1
    assert outcomes(game.batch([game.event("ava", 2)])) == ["no_attempts_left"]
    game.put(SEASON, START | {"maxAttempts": 2})
    assert outcomes(game.batch([game.event("ava", n) for n in (3, 4)])) == [
        False,
        "no_attempts_left",
    ]


def test_season_with_scores_cannot_become_a_tournament(game):
    start(game)
    game.submit("ava", 1)
    refusal = game.call("PUT", SEASON, START | {"maxAttempts": 2})
    assert problem_of(refusal) == (409, "state_conflict", "maxAttempts")
    assert problem_of(game.call("PUT", AVA)) == (409, "state_conflict")


def test_import_is_held_to_the_cap(game, import_file):  # noqa: F811
    start(game, maxAttempts=2)
    rows = "".join(f"ava,{n},2026-11-0{n}T00:00:00Z\n" for n in (1, 2, 3))
    result = import_file(f"playerId,score,achievedAt\n{rows}")
    assert result.counts == (2, 0, 1)
    assert "no attempts left" in result.refusals[4]


def test_row_that_a_tournament_refuses_can_be_imported_again(game, import_file):  # noqa: F811
    start(game, "all-time", requiresEntry=True)
    text = "eventId,playerId,score,achievedAt\ne1,ava,5,2026-11-01T00:00:00Z\n"
    refused = import_file(text)
    assert refused.counts == (0, 0, 1)
    assert "not entered" in refused.refusals[2]
    body_of(game.call("PUT", AVA))
    assert import_file(text).counts == (1, 0, 0)
    eventually(lambda: scores(game.top("solo:S7")) == [("ava", 5)])


def test_entries_are_exported_erased_and_deleted_with_their_mode(game):
    start(game, requiresEntry=True)
    for player in ("ava", "ben"):
        body_of(game.call("PUT", f"{SEASON}/entrants/{player}"))
    assert game.get("players/ava/export")["tournaments"] == [game.get(AVA)]
    erase(game, "ava")
    eventually(lambda: entrants_of(game).count() == 1)
    assert game.call("DELETE", "modes/solo", confirm="solo").is_success
    assert not entrants_of(game).exists()
