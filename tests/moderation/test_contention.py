"""Everything at once on a few players. A deadlock would show as a server error, or in the log."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

from django.db import connection, transaction

from boards.models import Mode
from scoring import tasks
from scoring.correcting.corrections import Correction
from tests.moderation.calls import report, verdict
from tests.support.moderating import try_to, try_to_undo
from tests.support.racing import at_once
from tests.support.seasons import start_season, transition
from tests.support.stores import someone_waits_for
from tests.support.story import at
from tests.support.waiting import eventually

PLAYERS = ["ava", "ben", "chloe"]
CALLS_EACH = 50


def test_contending_changes_never_deadlock(game, caplog):
    start_season(game, checks={"maxScore": 5}, countryBoards=True)
    game.mode("duo", verification="external", checks={"maxEventsPerMinute": 3})
    event_ids, decisions = ["none"], [{"decisionId": 0}]

    def submit(chance):
        fields = {"modeId": chance.choice(["solo", "duo"]), "country": chance.choice(["DE", "JP"])}
        events = [game.event(each, chance.randrange(9), at("10:00"), **fields) for each in PLAYERS]
        event_ids.extend(each["eventId"] for each in events)
        return game.call("POST", "/v1/scores/batch", {"events": events})

    def on_event(chance):
        action = chance.choice(["approve", "invalidate", "correct"])
        score = 3 if action == "correct" else None
        return try_to(game, action, eventId=chance.choice(event_ids[-12:]), score=score)

    def on_player(chance):
        action = chance.choice(["ban", "unban", "dismiss"])
        return try_to(game, action, playerId=chance.choice(PLAYERS))

    def complain(chance):
        by, mode = game.token(chance.choice(PLAYERS)), chance.choice(["solo", "duo"])
        return report(game, chance.choice(PLAYERS), by, modeId=mode)

    calls = [
        *[submit, on_event, on_player, complain] * 3,
        *[lambda chance: try_to_undo(game, chance.choice(decisions[-5:]))] * 3,
        lambda chance: verdict(game, chance.choice(event_ids[-12:]), chance.random() < 0.8),
        lambda chance: game.call("DELETE", f"players/{chance.choice(PLAYERS)}"),
        lambda chance: transition(game, chance.choice(["open", "closed"])),
    ]

    def work(seed):
        chance = random.Random(seed)
        for _ in range(CALLS_EACH):
            answer = chance.choice(calls)(chance)
            assert answer.status_code < 500, answer.text
            if "decisionId" in answer.json():
                decisions.append(answer.json())

    at_once(work, range(6))
    assert "deadlock" not in caplog.text


def test_score_is_applied_while_slow_decisions_queue_for_its_mode(game, workers):
    game.mode()
    game.submit("ben", 1)
    mode_id, done = Mode.objects.get(game__slug=game.id).id, threading.Event()

    def decide_slowly():
        with closing(connection):
            while not done.is_set():
                with transaction.atomic():
                    Correction([mode_id], datetime.now(UTC))
                    done.wait(0.15)

    # A season's step would keep the decisions out for a moment, and so let the score past.
    with workers.paused(tasks.step_seasons), ThreadPoolExecutor() as pool:
        deciders = [pool.submit(decide_slowly) for _ in range(4)]
        try:
            eventually(lambda: someone_waits_for("advisory") >= 3)
            assert game.submit("ava", 1)["status"] == "applied"
        finally:
            done.set()
    assert not any(each.exception() for each in deciders)
