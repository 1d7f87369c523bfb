"""From a call to the API to what a receiver on loopback is sent."""

import secrets
from datetime import timedelta

from django.utils import timezone

from scoring.models import Delivery
from tests.moderation.calls import erase_fully, report, settled
from tests.scoring.webhooks.owing import once
from tests.support.client import body_of
from tests.support.moderating import decide, undo
from tests.support.receiver import status
from tests.support.seasons import end_season, start_season
from tests.support.stores import traces
from tests.support.waiting import eventually

# As docs/webhooks.md gives them.
RETRY_AFTER = [
    *(timedelta(seconds=seconds) for seconds in (5, 30, 5 * 60, 30 * 60)),
    *(timedelta(hours=hours) for hours in (2, 5, 10, 14, 20, 24)),
]


def test_message_is_retried_on_the_manuals_schedule_and_then_fails(game, new_receiver):
    receiver = new_receiver(*[status(500)] * 20)
    secret = receiver.subscribe(game)
    body_of(game.call("POST", "webhooks/main/test"), 202)
    rows = Delivery.objects.filter(webhook__game__slug=game.id)
    for attempt, delay in enumerate(RETRY_AFTER, start=1):
        row = eventually(rows.filter(attempts=attempt, last_status=500, state="pending").first)
        assert 0.79 < (row.next_attempt_at - row.last_attempt_at) / delay < 1.25
        rows.update(next_attempt_at=timezone.now(), last_status=None)
    failed = once(game, state="failed")
    assert (failed["attempts"], failed["lastStatus"], failed["nextAttemptAt"]) == (11, 500, None)
    assert [each.id for each in receiver.received] == [failed["messageId"]] * 11
    assert all(each.is_signed_with(secret) for each in receiver.received)


def test_every_kind_of_decision_is_announced_and_no_dry_run_is(game, receiver):
    game.mode(checks={"maxScore": 100})
    secret = receiver.subscribe(game, types=["decision.made"])
    scores = {"ava": 500, "ben": 5, "cy": 6, "dee": 7}
    settled(game, *(game.event(name, score, eventId=name) for name, score in scores.items()))
    case_id = body_of(report(game, "dee"), 201)["caseId"]
    dry_run = {"action": "ban", "playerId": "ava", "reason": "Only asking"}
    body_of(game.call("POST", "decisions", dry_run, dryRun="true"))
    made = [
        decide(game, "approve", eventId="ava"),
        decide(game, "invalidate", eventId="ben"),
        decide(game, "correct", eventId="cy", score=60),
        decide(game, "dismiss", caseId=case_id),
        decide(game, "ban", playerId="dee"),
        decide(game, "unban", playerId="dee"),
    ]
    made.append(undo(game, made[1]))
    received = receiver.wait_for(len(made))
    for message, decision in zip(received, made, strict=True):
        assert message.is_signed_with(secret)
        for field in ("decisionId", "caseId", "action", "playerId", "reason", "actor"):
            assert message.data[field] == decision[field]


def test_erased_id_is_in_no_message_that_was_still_undelivered(game, receiver):
    player = f"m{secrets.token_hex(8)}"
    receiver.subscribe(game, types=["decision.made", "rewards.granted"], enabled=False)
    start_season(game, [{"id": "gold", "toRank": 2}])
    game.submit(player, 9, eventId=f"{player}-1")
    game.submit("ben", 1)
    decide(game, "correct", eventId=f"{player}-1", score=8, reason=f"{player} mistyped it")
    end_season(game)
    rows = Delivery.objects.filter(webhook__game__slug=game.id)
    assert rows.filter(type="decision.made").update(state="failed", next_attempt_at=None) == 1
    assert rows.filter(type="rewards.granted", state="pending").exists()

    erase_fully(game, player)
    assert traces(player) == []
    game.put("webhooks/main", {"enabled": True})
    body_of(game.call("POST", "webhooks/main/deliveries/resend"), 202)
    [rewards], [decision] = (receiver.wait_for(1, t) for t in ("rewards.granted", "decision.made"))
    assert [grant["playerId"] for grant in rewards.data["grants"]] == [None, "ben"]
    assert (decision.data["playerId"], decision.data["reason"]) == (None, None)
    assert not any(player.encode() in each.content for each in receiver.received)
