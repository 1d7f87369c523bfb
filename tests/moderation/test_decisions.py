from datetime import UTC, datetime, timedelta

import pytest
from django.db import DatabaseError, connection, transaction

from tests.moderation.calls import report, status_of
from tests.support.client import body_of, ids, problem_of, scores
from tests.support.moderating import decide, open_cases, try_to, try_to_undo, undo
from tests.support.racing import at_once
from tests.support.seasons import SEASON, end_season, start_season, state_of, transition
from tests.support.story import at
from tests.support.waiting import eventually

CONFLICT = (409, "state_conflict")
TAKING_AWAY = [
    ("invalidate", {"eventId": "big"}, [("ava", 5)]),
    ("correct", {"eventId": "big", "score": 20}, [("ava", 25)]),
    ("ban", {"playerId": "ava"}, []),
]


def decision_count(game):
    return len(game.get("decisions")["decisions"])


def results(game, revision):
    return eventually(
        lambda: (got := game.get(f"{SEASON}/results"))["revision"] == revision and got
    )


def winners(game):
    return [grant["playerId"] for grant in game.get(f"{SEASON}/rewards")["rewards"]]


@pytest.mark.parametrize(("action", "body", "left"), TAKING_AWAY)
def test_decision_and_undo_reach_every_board_once_however_they_race(game, action, body, left):
    schedules = [{"every": "manual"}, {"every": "all-time"}]
    game.mode(policy="cumulative", schedules=schedules, scopes=["eu"], countryBoards=True)
    game.put(SEASON, {"startsAt": "2026-10-01T00:00:00Z"})
    game.submit("ava", 100, at("10:00"), eventId="big", scopeId="eu", country="DE")
    game.submit("ava", 5, at("10:01"), scopeId="eu")
    boards = [f"solo:{s}:{c}" for s in ("S7", "all-time") for c in ("global", "eu", "country-DE")]
    first, *others = at_once(lambda _: decide(game, action, **body), range(4))
    assert others == [first] * 3
    assert [scores(game.top(board)) for board in boards] == [left] * 6
    assert len({each["decisionId"] for each in at_once(lambda _: undo(game, first), range(4))}) == 1
    assert [scores(game.top(board)) for board in boards] == [[("ava", 105)]] * 6
    assert decision_count(game) == len(game.get("audit", action="decision")["entries"]) == 2


def test_score_can_be_corrected_back_to_an_earlier_correction(story):
    for score in (9000, 8000, 9000, 9000):
        last = decide(story, "correct", eventId="ava", score=score)
        entry = story.rank("ava")["entry"]
        assert (entry["score"], entry["achievedAt"]) == (score, at("10:00"))
    assert decision_count(story) == 3
    undo(story, last)
    assert story.rank("ava")["entry"]["score"] == 8000


def test_decisions_on_an_event_are_undone_latest_first(story):
    correction = decide(story, "correct", eventId="ava", score=9000)
    invalidation = decide(story, "invalidate", eventId="ava")
    refusal = try_to_undo(story, correction)
    assert problem_of(refusal) == CONFLICT
    assert f"decision {invalidation['decisionId']} first" in refusal.json()["detail"]
    undo(story, invalidation)
    assert problem_of(try_to_undo(story, undo(story, correction))) == CONFLICT
    assert scores(story.top())[0] == ("ava", 9800)


def test_idempotency_key_outlasts_an_undo_and_fits_one_request(story):
    once = {"headers": {"Idempotency-Key": "k1"}}
    first = decide(story, "invalidate", eventId="ava", **once)
    undo(story, first)
    assert decide(story, "invalidate", eventId="ava", **once)["decisionId"] == first["decisionId"]
    assert problem_of(try_to(story, "invalidate", eventId="ben", **once)) == CONFLICT
    assert ids(story.top())[:2] == ["ava", "ben"]


def test_only_one_of_two_moderators_decides_a_version_of_a_case(story):
    story.fill([story.event("eli", 99_999, at("10:30"), eventId="cheat")])
    (case,) = open_cases(story)
    seen = {"eventId": "cheat", "caseId": case["caseId"], "caseVersion": case["version"]}
    answers = at_once(lambda action: try_to(story, action, **seen), ["approve", "invalidate"])
    lost, won = sorted(answers, key=lambda each: -each.status_code)
    assert (problem_of(lost), won.status_code) == ((*CONFLICT, "caseVersion"), 201)


def test_decision_that_would_overflow_a_total_changes_nothing(game):
    game.mode(policy="cumulative")
    for event_id, score in [("most", 2**63 - 1), ("less", -5), ("more", 5)]:
        game.submit("ava", score, eventId=event_id)
    assert problem_of(try_to(game, "invalidate", eventId="less")) == CONFLICT
    assert problem_of(try_to(game, "correct", eventId="more", score=6)) == CONFLICT
    assert (status_of(game, "less"), decision_count(game)) == ("applied", 0)


@pytest.mark.parametrize("state", ["finalized", "archived"])
@pytest.mark.parametrize(
    ("action", "body"),
    [
        ("invalidate", {"eventId": "ava"}),
        ("correct", {"eventId": "ava", "score": 1}),
        ("ban", {"playerId": "ava"}),
    ],
)
def test_final_board_is_skipped_until_a_manager_corrects_it(story, state, action, body):
    end_season(story, until=state)
    board, original = f"{story.id}:solo:S7:global", results(story, 1)
    assert decide(story, action, **body)["skippedFinalBoards"] == [board]
    refused = try_to(story, action, by=story.keys["moderator"], correctFinal=True, **body)
    assert problem_of(refused) == (403, "forbidden", "correctFinal")
    assert ids(story.top("solo:S7"))[0] == "ava"

    correction = eventually(lambda: decide(story, action, correctFinal=True, **body))
    assert (ids(results(story, 2))[0], winners(story)) == ("ben", ["ben"])
    eventually(lambda: ids(story.top("solo:S7"))[0] == "ben")

    assert undo(story, correction)["skippedFinalBoards"] == [board]
    again = eventually(lambda: undo(story, correction, correctFinal=True))
    assert again["skippedFinalBoards"] == []
    assert (results(story, 3)["checksum"], winners(story)) == (original["checksum"], ["ava"])
    assert undo(story, correction, correctFinal=True) == again


def test_decision_racing_a_finalize_is_in_the_results_or_reported_as_skipped(game):
    start_season(game)
    players = [f"p{number}" for number in range(30)]
    game.fill([game.event(each, 1, at("10:00"), eventId=each) for each in players])
    end_season(game, until="review")

    def invalidate(some):
        return [p for p in some if decide(game, "invalidate", eventId=p)["skippedFinalBoards"]]

    calls = [lambda: invalidate(players[::2]), lambda: invalidate(players[1::2])]
    one, other, _ = at_once(lambda call: call(), [*calls, lambda: transition(game, "finalized")])
    eventually(lambda: state_of(game) == "finalized")
    assert sorted(ids(game.get(f"{SEASON}/results", limit=100))) == sorted(one + other)


def test_timed_ban_ends_by_itself_and_what_was_achieved_in_it_stays_void(game):
    game.mode(policy="cumulative")
    game.submit("ava", 1)
    until = datetime.now(UTC) + timedelta(seconds=1.5)
    ban = decide(game, "ban", playerId="ava", until=until.isoformat())
    assert ids(game.top()) == []
    game.post(game.event("ava", 10, until - timedelta(microseconds=1), eventId="during"))
    game.post(game.event("ava", 100, until))
    eventually(lambda: scores(game.top()) == [("ava", 101)])
    assert until <= datetime.now(UTC) < until + timedelta(seconds=5)
    assert status_of(game, "during") == "rejected"
    undo(game, ban)
    assert (scores(game.top()), status_of(game, "during")) == ([("ava", 111)], "applied")


@pytest.mark.parametrize(("lifted_by", "total"), [("unban", 1), ("undo", 101)])
def test_lifting_a_ban_does_not_restore_an_invalidated_score(game, lifted_by, total):
    game.mode(policy="cumulative")
    game.fill([game.event("ava", 1), game.event("ava", 10, eventId="cheat")])
    ban = decide(game, "ban", playerId="ava")
    decide(game, "invalidate", eventId="cheat")
    game.fill([game.event("ava", 100)])
    undo(game, ban) if lifted_by == "undo" else decide(game, "unban", playerId="ava")
    assert scores(game.top()) == [("ava", total)]


def test_preview_of_a_ban_or_an_undo_takes_neither(story):
    moves = body_of(try_to(story, "ban", playerId="ben", params={"dryRun": "true"}))["moves"]
    assert [(m["previousRank"], m["rank"], m["othersMovingUp"]) for m in moves] == [(2, None, 3)]
    path = f"decisions/{decide(story, 'ban', playerId='ben')['decisionId']}/undo"
    moves = body_of(story.call("POST", path, {"reason": "wrong"}, dryRun="true"))["moves"]
    assert [(m["previousRank"], m["rank"], m["othersMovingUp"]) for m in moves] == [(None, 2, -3)]
    assert ("ben" in ids(story.top()), decision_count(story)) == (False, 1)


def test_each_decision_is_announced_once(story, receiver):
    receiver.subscribe(story, types=["decision.made"])
    for _ in range(2):
        decision = decide(story, "correct", eventId="ava", score=9000)
    undo(story, decision)
    made, undone = (each.data for each in receiver.wait_for(2))
    wanted = {"gameId": story.id, "action": "correct", "playerId": "ava", "score": 9000}
    assert made.items() >= wanted.items()
    assert (undone["action"], undone["undoes"]) == ("undo", decision["decisionId"])


def test_audit_is_searched_and_paged(story):
    decide(story, "invalidate", eventId="ava", reason="Speed hack")
    decide(story, "ban", playerId="ben", reason="100% aimbot")

    def found(**search):
        return [each["playerId"] for each in story.get("audit", **search)["entries"]]

    assert (found(text="speed"), found(text="%")) == (["ava"], ["ben"])
    assert found(action="decision.ban") == found(playerId="ben") == ["ben"]
    page = story.get("audit", action="decision", limit=1)
    assert found(actor=page["entries"][0]["actor"], cursor=page["nextCursor"]) == ["ava"]
    assert found(until="2020-01-01T00:00:00Z") == []


@pytest.mark.parametrize("table", ["boards_auditentry", "moderation_decision"])
def test_postgresql_refuses_to_change_the_record(story, table):
    decide(story, "ban", playerId="ava")
    for statement in ["UPDATE % SET actor = 'x'", "UPDATE % SET reason = NULL", "DELETE FROM %"]:
        statements = [statement.replace("%", table), f"TRUNCATE {table}"]
        for each in statements:
            with (
                pytest.raises(DatabaseError, match="append-only"),
                transaction.atomic(),
                connection.cursor() as cursor,
            ):
                cursor.execute(each)


def test_deleting_a_mode_takes_its_cases_and_keeps_the_record(story):
    story.fill([story.event("eli", 99_999, at("10:30"))])
    dismissal = decide(story, "dismiss", caseId=body_of(report(story, "dev"), 201)["caseId"])
    correction = decide(story, "correct", eventId="ava", score=1)
    ban = decide(story, "ban", playerId="ben", caseId=report(story, "ben").json()["caseId"])
    assert story.call("DELETE", "modes/solo", confirm="solo").is_success
    assert (story.get("cases")["cases"], decision_count(story)) == ([], 3)
    assert [try_to_undo(story, each).status_code for each in (dismissal, correction)] == [404] * 2
    story.mode()
    story.fill([story.event("ava", 1, eventId="ava"), story.event("ben", 2, at("10:00"))])
    assert ids(story.top()) == ["ava"]
    undo(story, ban)
    assert ids(story.top()) == ["ben", "ava"]


ODD = [
    None,
    "",
    "\0",
    "\ud800",
    "x" * 2000,
    -1,
    2**63,
    10**400,
    1.5,
    True,
    [],
    {},
    [[]],
    ["\ud800"],
]
ODD += ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "1e9999"]
SPAN = {"since": "2020-01-01T00:00:00Z", "until": "2021-01-01T00:00:00Z"}


@pytest.mark.parametrize(
    ("path", "good", "more"),
    [
        ("decisions", {"action": "correct", "eventId": "ava", "score": 1}, ["tiebreaks", "caseId"]),
        ("decisions", {"action": "ban", "playerId": "ava"}, ["until", "caseVersion"]),
        ("decisions", {"action": "dismiss", "playerId": "ava"}, ["eventId"]),
        ("reports", {"playerId": "ava", "modeId": "solo"}, ["eventId"]),
        ("bulk-decisions", {"action": "approve", "producerId": "p"} | SPAN, ["modeId", "caseIds"]),
    ],
)
def test_no_odd_value_gets_a_server_error(story, path, good, more):
    for field in [*good, *more, "reason"]:
        for place, value in enumerate(ODD):
            body, once = (
                good | {"reason": "x", field: value},
                {"Idempotency-Key": f"{field}{place}"},
            )
            answer = story.call("POST", path, body, headers=once)
            assert answer.status_code < 500, (field, value)
