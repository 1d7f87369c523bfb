"""The reference story, once a moderator takes a hand in it."""

from tests.support.client import body_of, ids, problem_of, scores
from tests.support.moderating import decide, open_cases, try_to, undo
from tests.support.seasons import SEASON, end_season, transition
from tests.support.story import at
from tests.support.waiting import eventually


def test_invalidated_score_leaves_the_board(story):
    decide(story, "invalidate", eventId="ava")
    assert ids(story.top()) == ["ben", "chloe", "dev", "eli"]
    assert story.get("events/ava")["status"] == "rejected"


def test_invalidating_falls_back_to_the_next_best_score(story):
    story.submit("ava", 9300, at("09:00"))
    decide(story, "invalidate", eventId="ava")
    assert scores(story.top())[2] == ("ava", 9300)


def test_undo_restores_the_first_time_and_both_decisions_are_audited(story):
    undo(story, decide(story, "invalidate", eventId="ava"))
    first = story.top()["entries"][0]
    assert (first["playerId"], first["achievedAt"]) == ("ava", at("10:00"))
    audited = story.get("audit", action="decision", playerId="ava")["entries"]
    assert [entry["action"] for entry in audited] == ["decision.undo", "decision.invalidate"]


def test_preview_shows_the_moves_and_changes_nothing(story):
    asked = try_to(story, "correct", eventId="ava", score=9000, params={"dryRun": "true"})
    (move,) = body_of(asked)["moves"]
    assert [move[name] for name in ("previousRank", "rank", "othersMovingUp")] == [1, 4, 3]
    assert (ids(story.top())[0], story.get("decisions")["decisions"]) == ("ava", [])


def test_held_score_blocks_finalizing_until_it_is_decided(story):
    story.post(story.event("eli", 99_999, at("10:30"), eventId="cheat"))
    (case,) = eventually(lambda: [each for each in open_cases(story) if each["urgent"]])
    (hold,) = story.get(f"cases/{case['caseId']}")["holds"]
    assert (hold["reason"], hold["value"], hold["limit"]) == ("score_too_high", "99999", "10000")
    end_season(story, until="review")
    assert problem_of(transition(story, "finalized")) == (409, "state_conflict")
    decide(story, "correct", eventId="cheat", score=9999, caseId=case["caseId"])
    end_season(story)
    assert scores(story.get(f"{SEASON}/results"))[0] == ("eli", 9999)


def test_final_season_changes_only_by_a_managers_correction(story):
    end_season(story)
    skipped = decide(story, "ban", playerId="ava")["skippedFinalBoards"]
    assert (skipped, ids(story.top("solo:S7"))[0]) == ([f"{story.id}:solo:S7:global"], "ava")
    decide(story, "ban", playerId="ava", correctFinal=True)
    eventually(lambda: story.get(f"{SEASON}/results")["revision"] == 2)
    assert [grant["playerId"] for grant in story.get(f"{SEASON}/rewards")["rewards"]] == ["ben"]


def test_erased_second_of_a_final_season_stays_as_an_anonymous_second(story):
    end_season(story)
    checksum = story.get(f"{SEASON}/results")["checksum"]
    assert body_of(story.call("DELETE", "players/ben"), 200, 202)
    eventually(lambda: ids(story.top("solo:S7")) == ["ava", None, "chloe", "dev", "eli"])
    assert story.rank("chloe", "solo:S7")["entry"]["rank"] == 3
    assert story.get(f"{SEASON}/results")["checksum"] == checksum
    again = body_of(story.post(story.event("ben", 9500, at("10:01"), eventId="ben")), 202)
    assert (again["status"], again["duplicate"]) == ("rejected", True)
