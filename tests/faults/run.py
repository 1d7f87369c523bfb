"""One install's share of a run: set a game up, play it through the faults, and check it all."""

import pickle
import random
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from tests.faults import checker, prizes, readers, redis_set_faults, workload
from tests.faults.api import Api, Stuck
from tests.faults.fault import Fault, Scene
from tests.faults.history import Entry, Episode, History, Violation
from tests.faults.senders import GAME_PATH, Sender
from tests.faults.stack import Stack
from tests.model.referee import Broken

SENDERS, READERS = 4, 3
KEY_RATE = 1_500


@dataclass
class Result:
    name: str
    episodes: list[Episode] = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    prizes: Counter = field(default_factory=Counter)
    answers: Counter = field(default_factory=Counter)
    refusals: Counter = field(default_factory=Counter)
    owed_reads: Counter = field(default_factory=Counter)
    violations: list[Violation] = field(default_factory=list)


def run(
    seed: str, plan, directory: Path, source: Path, port=None, redis="single", shards=1
) -> Result:
    with redis_set_faults.started(redis, directory) as redis_set:
        return _run(seed, plan, directory, Stack(directory, source, port, redis_set), shards)


def _run(seed: str, plan: list[list[Fault]], directory: Path, stack: Stack, shards) -> Result:
    result, history = Result(directory.name), History()
    history.episodes = result.episodes
    try:
        game = _Game(stack.ready(), history, random.Random(seed))
        with game.prizes.started():
            game.set_up(shards)
            with game.playing():
                for faults in plan:
                    result.episodes.append(game.suffer(faults))
            result.violations += game.check_end()
        result.prizes = game.prizes.counts()
    except Stuck as reason:
        result.violations.append(Violation("stuck", str(reason), time.time()))
    finally:
        stack.stop()
    (directory / "history.pickle").write_bytes(pickle.dumps(history))
    result.violations += checker.check(history)
    if len(result.episodes) == len(plan):  # What was under way when it got stuck is not on record.
        result.violations += checker.check_service(history)
    _count(history, result)
    return result


class _Game:
    def __init__(self, stack: Stack, history: History, chance: random.Random):
        self._stack, self._history, self._chance = stack, history, chance
        self._abandoned = threading.Event()
        self._key, prizes_key = (_create_game(stack, game) for game in (workload.GAME, prizes.GAME))
        self.prizes = prizes.PrizeGame(stack.port, prizes_key, self._new_chance(), self._abandoned)
        self._api = self._new_api()
        limited_key = _create_key(stack, workload.GAME, "--role=server", f"--rate={KEY_RATE}")
        self._limited_api = self._new_api(limited_key)
        modes = workload.WATCHED_MODES
        players = [(player, mode) for mode in modes for player in workload.active_players(mode)]
        self._senders = [
            Sender(self._new_api(), self._new_chance(), dict(players[number::SENDERS]))
            for number in range(SENDERS)
        ]

    def set_up(self, shards):
        for mode in workload.MODES:
            rules = workload.definition(mode) | {"shards": shards}
            self._api.insist("PUT", f"{GAME_PATH}/modes/{mode}", json=rules)
        for mode in workload.WATCHED_MODES:
            path = f"{GAME_PATH}/players/{workload.active_players(mode)[0]}/friends"
            self._api.insist("PUT", path, json={"friendIds": workload.friends_of_first(mode)})
        crowd = self._history.crowd = workload.crowd()
        for start in range(0, len(crowd), 1000):
            self._api.submit_all([workload.body(event) for event in crowd[start:][:1000]])
        idle = {workload.idle_player(mode): mode for mode in workload.WATCHED_MODES}
        for sender in [Sender(self._api, self._chance, idle), *self._senders]:
            sender.start_players()
        self._guarded(self.prizes.organiser.start_contest)
        self._await_fresh()

    @contextmanager
    def playing(self):
        stopping = threading.Event()
        actors = [(each.run,) for each in [*self._senders, self.prizes]]
        actors += [(readers.read, self._new_api(), self._new_chance()) for _ in range(READERS)]
        for mode, transport in [("best", "websocket"), ("total", "sse")]:
            actors.append((readers.Subscriber(self._new_api(), mode, transport).run,))
        with ThreadPoolExecutor(len(actors)) as threads:
            running = [threads.submit(self._guarded, *actor, stopping) for actor in actors]
            try:
                yield
            except BaseException:
                self._abandoned.set()
                raise
            finally:
                stopping.set()
        for actor in running:
            actor.result()

    def suffer(self, faults: list[Fault]) -> Episode:
        time.sleep(self._chance.uniform(0.1, 0.6))
        began_at = time.time()
        with ThreadPoolExecutor(len(faults)) as threads:
            injections = []
            for fault in faults:
                apis = self._api, self._limited_api
                scene = Scene(self._stack, *apis, self._senders, self.prizes, self._new_chance())
                injections.append(threads.submit(self._guarded, fault.inject, scene))
                time.sleep(self._chance.uniform(0, 0.5) if fault is not faults[-1] else 0)
        names, ended_at = [fault.name for fault in faults], time.time()
        try:
            for injection in injections:
                injection.result()
            self._await_fresh()
        except Stuck as reason:
            raise Stuck(f"after {' + '.join(names)}: {reason}") from None
        return Episode(names, began_at, ended_at, time.time())

    def check_end(self):
        self._guarded(self.prizes.check_end)
        self._await_fresh()
        boards = {
            board: list(map(Entry.of, self._pages(f"{workload.board_path(board)}/top", "entries")))
            for board in workload.ALL_BOARDS
        }
        listed = self._pages(f"{GAME_PATH}/events", "events")
        events = [(each["eventId"], each["status"]) for each in listed]
        yield from checker.check_end(self._history, boards, events)
        verified = self._stack.command("verify")
        if verified.returncode:
            yield Violation("verify is not clean", verified.stdout[-1500:])

    def _await_fresh(self):
        """Until every board says that it reflects all that was acknowledged before now."""
        now = time.time()

        def is_fresh(body):
            return not body["stale"] and datetime.fromisoformat(body["asOf"]).timestamp() > now

        for board in workload.ALL_BOARDS:
            self._api.insist("GET", f"{workload.board_path(board)}/top?limit=1", is_fresh)

    def _pages(self, path, name):
        query = {"limit": 1000}
        while True:
            page = self._api.insist("GET", path, params=query)
            yield from page[name]
            if not page["nextCursor"]:
                return
            query["cursor"] = page["nextCursor"]

    def _guarded(self, work, *arguments):
        """The first thread to fail says why, and stops the others from waiting on it."""
        try:
            work(*arguments)
        except Exception as error:
            if not self._abandoned.is_set():
                self._abandoned.set()
                found = error.args if isinstance(error, Broken) else None
                rule, evidence = found or ("stuck", traceback.format_exc(-8))
                self._history.violations.append(Violation(rule, evidence, time.time()))
            raise Stuck("the run was abandoned") from None

    def _new_api(self, key=None):
        return Api(self._stack.port, key or self._key, self._history, self._abandoned)

    def _new_chance(self):
        return random.Random(self._chance.random())


def _create_game(stack, game):
    """Gives a manager's key."""
    stack.command("games", "create", game).check_returncode()
    return _create_key(stack, game, "--role=manager")


def _create_key(stack, game, *options):
    created = stack.command("keys", "create", game, *options)
    created.check_returncode()
    return created.stdout.strip()


def _count(history, result):
    steps = history.all_steps()
    decisions = sum(step.action != "submit" for step in steps)
    result.counts.update(
        {
            "events": len(steps) - decisions,
            "events beforehand": len(history.crowd),
            "events in bursts": len(history.flood),
            "decisions": decisions,
            "repeats": sum(len(step.acks[1:]) for step in steps),
            "taken anew after a restore": sum(a.is_new for step in steps for a in step.acks[1:]),
        }
    )
    result.answers.update(
        f"{answer.kind} without the index" if answer.is_fallback else answer.kind
        for answer in history.answers
    )
    for (when, _), reads in checker.owed_reads(history).items():
        result.owed_reads.update(f"{when}, {'answered' if r.is_answered else 'not'}" for r in reads)
    result.refusals.update(history.refusals)
