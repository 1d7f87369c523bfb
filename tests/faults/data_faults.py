"""Faults in what is stored or sent: a failing event, a burst, and edits by hand."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from psycopg import sql

from tests.faults import redis_faults, workload
from tests.faults.api import Stuck
from tests.faults.fault import Fault, Scene
from tests.faults.history import Alteration
from tests.faults.senders import GAME_PATH, Sender

BURST_BATCHES, BURST_BATCH_SIZE = 24, 200

REFUSE_PLAYER = """
    CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE 'The fault run refuses this standing'; END $$;
    CREATE TRIGGER refuse BEFORE INSERT ON boards_standing FOR EACH ROW
    WHEN (position({player} IN NEW.member) > 0) EXECUTE FUNCTION refuse();
"""
ALTER_STANDING = """
    UPDATE boards_standing
    SET member = set_byte(member, 7, get_byte(member, 7) # 16)
    WHERE player_id = (SELECT id FROM boards_player WHERE external_id = %s)
"""


def failing_event(scene: Scene):
    """A trigger refuses one new player's standing, so that their event is set aside and retried."""
    api = scene.api
    player = f"failing-{len(api.history.steps)}"
    sender = Sender(api, scene.chance, {player: scene.chance.choice(workload.WATCHED_MODES)})
    with scene.stack.database() as database:
        database.execute(sql.SQL(REFUSE_PLAYER).format(player=f"{player}\0".encode()))
        step = sender.new_event(player)
        step.excused_until = math.inf
        sender.submit(step)
        path = f"{GAME_PATH}/events/{step.event.id}"
        api.insist("GET", path, until=lambda event: event["status"] == "under_review")
        scene.linger()
        database.execute("DROP TRIGGER refuse ON boards_standing")
    retry = {"action": "retry", "eventId": step.event.id, "reason": "The trigger is gone"}
    api.insist("POST", f"{GAME_PATH}/decisions", json=retry, headers={"Idempotency-Key": player})
    step.excused_until = time.time()


def burst(scene: Scene):
    flood, chance = scene.api.history.flood, scene.chance
    players = workload.active_players("flood")
    numbers = range(len(flood), len(flood) + BURST_BATCHES * BURST_BATCH_SIZE)
    events = [workload.event(chance, "flood", chance.choice(players), n) for n in numbers]
    flood += events
    batches = [list(map(workload.body, events[n::BURST_BATCHES])) for n in range(BURST_BATCHES)]
    # Each batch goes twice at once, as from a sender that has lost patience.
    twice = [batch for batch in batches for _ in range(2)]
    with ThreadPoolExecutor(BURST_BATCHES) as threads:
        list(threads.map(scene.limited_api.submit_all, twice))


def entry_altered(scene: Scene):
    with _altered_then_repaired(scene) as player:
        redis_faults.alter_entry(
            scene.stack, player, lambda member: member[:7] + bytes([member[7] ^ 16]) + member[8:]
        )


def standing_altered(scene: Scene):
    with _altered_then_repaired(scene) as player, scene.stack.database() as database:
        assert database.execute(ALTER_STANDING, [player]).rowcount


@contextmanager
def _altered_then_repaired(scene):
    mode = scene.chance.choice(workload.WATCHED_MODES)
    alteration = Alteration(mode, workload.idle_player(mode), time.time())
    scene.api.history.alterations.append(alteration)
    yield alteration.player
    scene.linger()
    repair = scene.stack.command("verify", "--repair", f"{workload.GAME}:{mode}")
    if repair.returncode:
        raise Stuck(f"The repair failed: {repair.stdout[-1500:]}")
    alteration.repaired_at = time.time()


FAULTS = [
    Fault("failing event", failing_event, {"postgres"}),
    Fault("overload burst", burst, {"senders"}),
    Fault("entry altered", entry_altered, {"postgres", "redis"}),
    Fault("standing altered", standing_altered, {"postgres", "redis"}),
]
