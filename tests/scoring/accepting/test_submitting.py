"""What a game server may send, singly and in batches, and what it is told."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django.db import transaction

from boards import locks
from boards.models import Mode
from tests.support.client import body_of, ids, in_path, problem_of, scores

S7 = {"startsAt": "2024-10-01T00:00:00Z", "endsAt": None}
S6 = {"startsAt": "2024-09-01T00:00:00Z", "endsAt": "2024-10-01T00:00:00Z"}


def test_event_with_every_field_is_accepted(game):
    game.mode(schedules=[{"every": "manual"}], tiebreaks=[{"name": "kills"}])
    game.put("modes/solo/seasons/S7", S7)
    event = game.event("dev", 9700, "2024-10-31T10:05:00Z", eventId="match-73", gameId=game.id)
    event |= {"seasonId": "S7", "scopeId": "global", "producerId": "server-17", "teamId": "red"}
    event |= {"schemaVersion": 1, "tiebreaks": [3], "metadata": {"map": "dunes"}}
    assert body_of(game.post(event | {"playerName": "Dev", "country": "DE"}), 202) == {
        "eventId": "match-73",
        "status": "accepted",
        "duplicate": False,
        "seasonIds": ["S7"],
    }


def test_event_accepted_with_no_worker_running_counts_later(game, workers):
    game.mode()
    with workers.paused():
        body_of(game.post(game.event("ava", 5)), 202)
    game.settle()
    assert scores(game.top()) == [("ava", 5)]


@pytest.mark.parametrize("field", ["eventId", "modeId", "playerId", "score"])
def test_missing_field_is_named(game, field):
    game.mode()
    event = game.event("ava", 1)
    del event[field]
    assert problem_of(game.post(event)) == (400, "invalid_request", field)


BAD_IDS = ["", ".", "..", "x" * 129, "é" * 65, "a\nb", "a\0", "\x7f", "\ud800", 1.5, True, None, []]
BAD_VALUES = {
    "eventId": BAD_IDS,
    "playerId": BAD_IDS,
    "modeId": ["", "-solo", "a:b", "m" * 65, "solo\n", 1],
    "score": ["", "ten", "NaN", "Infinity", "1_000", "0x10", "\u0661", True, None, [1], 1.5, 2**63],
    "achievedAt": ["2024-01-01T00:00:00", "2024-01-01", "2024-02-30T00:00:00Z", "now", 1704067200],
    "tiebreaks": [[1], "1", {"a": 1}],
    "metadata": ["text", [1], {"a": "\ud800"}],
    "playerName": ["n" * 65, "a\0b", "\udc00", 5],
    "schemaVersion": [2, "one"],
    "scopeId": ["", "a b"],
    "seasonId": ["", "a:b"],
    "points": [1],
}


@pytest.mark.parametrize("field", BAD_VALUES)
def test_bad_value_is_refused_by_name_and_nothing_is_stored(game, field):
    game.mode()
    for value in BAD_VALUES[field]:
        refused = game.post(game.event("ava", 1) | {field: value})
        assert problem_of(refused) == (400, "invalid_request", field), repr(value)
    assert game.get("events")["events"] == []


def test_lone_surrogate_is_refused_by_name_in_every_field(game):
    game.mode()
    for field in [*BAD_VALUES, "gameId", "teamId", "producerId"]:
        refused = game.post(game.event("ava", 1) | {field: "\ud800"})
        assert problem_of(refused) == (400, "invalid_request", field)


def test_score_may_be_written_in_any_exact_way(game):
    game.mode()
    game.fill([game.event(f"p{n}", each) for n, each in enumerate([100, 100.0, "100", "1e2"])])
    assert [score for _, score in scores(game.top())] == [100] * 4


def test_score_never_passes_through_a_float(game):
    game.mode(decimals=2)
    body = '{"eventId": "e", "modeId": "solo", "playerId": "ava", "score": 92233720368547758.07}'
    answer = body_of(game.call("POST", "/v1/scores", content=body, wait="true"))
    assert answer["standings"][0]["score"] == Decimal("92233720368547758.07")
    too_much = game.event("ava", "92233720368547758.08")
    assert problem_of(game.post(too_much)) == (400, "invalid_request", "score")


def test_score_text_comes_only_beyond_the_safe_range(game):
    game.mode()
    values = [2**53 + 1, 2**53, -(2**53), -(2**53) - 1]
    game.fill([game.event(f"p{each}", each) for each in values])
    texts = [entry.get("scoreText") for entry in game.top()["entries"]]
    assert texts == [str(values[0]), None, None, str(values[3])]


def test_fastest_refuses_a_time_of_zero_or_less(game):
    game.mode(policy="fastest")
    for score in (0, -1):
        assert problem_of(game.post(game.event("ava", score))) == (400, "invalid_request", "score")


def test_each_tiebreak_column_needs_a_value(game):
    game.mode(tiebreaks=[{"name": "kills"}, {"name": "timeMs"}])
    for fields in ({}, {"tiebreaks": [1]}, {"tiebreaks": [1, 2, 3]}):
        refused = game.post(game.event("ava", 1, **fields))
        assert problem_of(refused) == (400, "invalid_request", "tiebreaks")


def test_integer_ids_are_taken_as_their_digits(game):
    game.mode()
    assert game.submit(76561198000000001, 1, eventId=2**70)["eventId"] == str(2**70)
    assert ids(game.top()) == ["76561198000000001"]


def test_ids_are_opaque_and_case_sensitive(game):
    game.mode()
    names = ["A", "a", "%41", "x/y+=", "a b", " a", "auth0|abc", "é", "e\u0301", "...", "é" * 64]
    game.fill([game.event(name, score, eventId=name) for score, name in enumerate(names)])
    for score, name in enumerate(names):
        assert game.rank(name)["entry"]["score"] == score
        assert game.get(f"events/{in_path(name)}")["playerId"] == name


def test_time_is_kept_to_the_microsecond_and_answered_in_utc(game):
    game.mode()
    game.submit("ava", 1, "2024-03-01T05:30:00.000001+05:30")
    assert game.rank("ava")["entry"]["achievedAt"] == "2024-03-01T00:00:00.000001Z"


def test_time_defaults_to_that_of_first_receipt(game):
    game.mode()
    event, before = game.event("ava", 1), datetime.now(UTC)
    game.post(event)
    after = datetime.now(UTC)
    retried = game.show(event)["standings"][0]
    assert before <= datetime.fromisoformat(retried["achievedAt"]) <= after


def test_time_may_be_at_most_five_minutes_ahead(game):
    game.mode()
    bound = datetime.now(UTC) + timedelta(minutes=5)
    body_of(game.post(game.event("ava", 1, bound)), 202)
    refused = game.post(game.event("ava", 1, bound + timedelta(seconds=20)))
    assert problem_of(refused)[:2] == (422, "achieved_in_future")


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"modeId": "duo"}, "unknown_mode"),
        ({"scopeId": "mars"}, "unknown_scope"),
        ({"scopeId": "country-DE"}, "unknown_scope"),
        ({"achievedAt": "2024-08-31T23:59:59.999999Z"}, "no_season"),
        ({"achievedAt": "2024-09-30T23:59:59.999999Z"}, "season_closed"),
        ({"achievedAt": "2024-09-15T00:00:00Z", "seasonId": "S6"}, "season_closed"),
        ({"achievedAt": "2024-10-01T00:00:00Z", "seasonId": "S6"}, "season_mismatch"),
        ({"seasonId": "S99"}, "season_mismatch"),
    ],
)
def test_refused_event_leaves_its_id_free(game, fields, code):
    game.mode(schedules=[{"every": "manual"}], countryBoards=True)
    game.put("modes/solo/seasons/S6", S6)
    game.put("modes/solo/seasons/S7", S7)
    event = game.event("ava", 1)
    assert problem_of(game.post(event | fields))[:2] == (422, code)
    assert body_of(game.post(event), 202)["duplicate"] is False


def test_event_counts_on_global_and_on_its_own_scope(game):
    game.mode(policy="cumulative", scopes=["eu", "na"])
    game.fill([game.event("ava", n, scopeId=scope) for n, scope in [(1, "global"), (10, "eu")]])
    boards = [scores(game.top(f"solo:all-time:{scope}")) for scope in ("global", "eu", "na")]
    assert boards == [[("ava", 11)], [("ava", 10)], []]


def test_bad_item_of_a_batch_holds_up_no_other(game):
    game.mode()
    results = game.batch(
        [
            game.event("ava", 2, eventId="first"),
            game.event("ben", "ten", eventId="bad-score"),
            game.event("ben", 1, eventId="bad-mode", modeId="duo"),
            game.event("ben", 1, eventId="bad-name", playerName="\ud800"),
            game.event("ben", 1, eventId="bad-game", gameId="other"),
            game.event("ben", 1, eventId=True),
            None,
            game.event("eli", 1, eventId="last"),
        ]
    )
    assert [(each["eventId"], each.get("error", {}).get("code")) for each in results] == [
        ("first", None),
        ("bad-score", "invalid_request"),
        ("bad-mode", "unknown_mode"),
        ("bad-name", "invalid_request"),
        ("bad-game", "forbidden"),
        (None, "invalid_request"),
        (None, "invalid_request"),
        ("last", None),
    ]
    assert all(each["status"] == "error" and each["error"]["detail"] for each in results[1:-1])
    single = {"status": "accepted", "duplicate": False, "seasonIds": ["all-time"]}
    assert results[0] == single | {"eventId": "first"}
    game.settle()
    assert ids(game.top()) == ["ava", "eli"]


@pytest.mark.parametrize("number", ["9" * 5000, "1e" + "9" * 30], ids=["digits", "exponent"])
def test_number_out_of_any_range_fails_only_its_own_item(game, number):
    game.mode()
    item = '{"eventId": "%s", "modeId": "solo", "playerId": "ava", "score": %s}'
    body = f'{{"events": [{item % ("bad", number)}, {item % ("good", 1)}]}}'
    bad, good = body_of(game.call("POST", "/v1/scores/batch", content=body))["results"]
    assert (bad["error"]["code"], good["status"]) == ("invalid_request", "accepted")


def test_empty_batch_has_no_results(game):
    assert game.batch([]) == []


def test_mode_that_is_being_changed_holds_up_only_its_own_submits(game):
    game.mode()
    game.mode("other")
    game.submit("ava", 1)
    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            locks.own_mode(Mode.objects.get(game__slug=game.id, slug="solo").id)
            held_up = pool.submit(game.post, game.event("ben", 2))
            for score in range(5):
                game.submit("ava", score, modeId="other")
            assert not held_up.done()
        assert held_up.result().status_code == 202


def test_long_run_of_digits_is_refused_without_backtracking(game):
    game.mode()
    refused = game.post(game.event("ava", "1" * 1_000_000 + "x"))
    assert problem_of(refused) == (400, "invalid_request", "score")
