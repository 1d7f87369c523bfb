"""What moderators call, and erasure."""

from datetime import UTC, datetime, timedelta
from typing import Any

from benchmarks.moderating import REASON
from benchmarks.population import player_uuid
from benchmarks.scenarios.survey import crowd
from benchmarks.scenarios.survey.crowd import ARENA
from benchmarks.scenarios.survey.playing import BUSY_ID
from benchmarks.scenarios.survey.timing import Survey
from benchmarks.waiting import wait_until

SUSPECT_ID = player_uuid(crowd.SUSPECT)
WHY = {"reason": REASON}
CREATED = (201,)


async def work_cases(survey: Survey, turn: int) -> None:
    report = WHY | {"playerId": SUSPECT_ID, "modeId": ARENA}
    made = await survey.call("report", "", report, viewer=survey.crowd.anyone(), expect=CREATED)
    case, note = made.json()["caseId"], {"text": crowd.name_of(turn)}
    await survey.call("listCases")
    await survey.call("listCases", "1000 open", query={"state": "open", "limit": 1_000})
    await survey.call("listCases", "a player's", query={"playerId": SUSPECT_ID})
    await survey.call("getCase", "of many holds", case=case)
    await survey.call("claimCase", "of many holds", case=case)
    await survey.call("addNote", "of many holds", note, case=case, expect=CREATED)
    await survey.call("releaseCase", "of many holds", case=case)


async def decide(survey: Survey, turn: int) -> None:
    for whose, player in {"": survey.crowd.anyone(), ", a busy player": BUSY_ID}.items():
        listed = await survey.ask("listEvents", query={"playerId": player, "modeId": ARENA})
        invalidation = WHY | {"action": "invalidate", "eventId": listed["events"][0]["eventId"]}
        await survey.call("decide", f"preview{whose}", invalidation, query={"dryRun": "true"})
        await _take_and_undo(survey, f"invalidate{whose}", invalidation)
        await _take_and_undo(survey, f"ban{whose}", WHY | {"action": "ban", "playerId": player})
    held = await survey.ask("listEvents", query={"playerId": player_uuid(survey.crowd.held[turn])})
    event = max(held["events"], key=lambda each: each["score"])
    await _take_and_undo(
        survey, "approve", WHY | {"action": "approve", "eventId": event["eventId"]}
    )
    await survey.settle()


async def _take_and_undo(survey: Survey, case: str, asked: dict[str, Any]) -> None:
    decision = (await survey.call("decide", case, asked, expect=CREATED)).json()["decisionId"]
    await survey.call("getDecision", decision=decision)
    await survey.call("undoDecision", case, WHY, decision=decision, expect=CREATED)


async def look_back(survey: Survey, turn: int) -> None:
    await survey.call("listDecisions")
    await survey.call("listDecisions", "a player's", query={"playerId": BUSY_ID})
    await survey.call("listAudit")
    await survey.call("listAudit", "a player's", query={"playerId": BUSY_ID})
    await survey.call("listAudit", "absent text", query={"text": "nowhere"})


PARTS = (work_cases, decide, look_back)


async def decide_in_bulk(survey: Survey) -> None:
    now = datetime.now(UTC)
    sent = {"producerId": crowd.ROGUE, "since": now - timedelta(days=1), "until": now}
    asked = WHY | sent | {"action": "invalidate"}
    await survey.call("decideInBulk", "preview", asked, query={"dryRun": "true"})
    bulk = (await survey.call("decideInBulk", "by producer", asked, expect=(202,))).json()
    await _follow(survey, "a bulk decision", bulk)
    await survey.call("undoBulk", "preview", WHY, bulk_id=bulk["bulkId"], query={"dryRun": "true"})
    undoing = await survey.call("undoBulk", "", WHY, bulk_id=bulk["bulkId"], expect=(202,))
    await _follow(survey, "a bulk undo", undoing.json())
    await survey.call("listDecisions", "1000", query={"limit": 1_000})
    await survey.call("listAudit", "1000", query={"limit": 1_000})


async def _follow(survey: Survey, what: str, bulk: Any) -> None:
    async def obstacle() -> str | None:
        found = (await survey.call("getBulk", bulk_id=bulk["bulkId"])).json()
        return None if found["finishedAt"] else f"{found['done']:,} are done"

    with survey.timing(what, f"of {bulk['total']:,} events, to its end"):
        await wait_until(what, obstacle, seconds=survey.flowrank.patience_seconds)
    await survey.settle()


async def erase(survey: Survey) -> None:
    for case, player in {"": survey.crowd.anyone(), "a busy player": SUSPECT_ID}.items():
        await survey.call("erasePlayer", case, player=player, expect=(200, 202))
