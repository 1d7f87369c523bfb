"""Junk, and requests past every limit, against the server as `flowrank up` runs it."""

import json
import os
import random
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

from tests.limits import junk
from tests.operations.local.up_process import Up
from tests.support.client import GameClient, body_of, problem_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

MIB = 2**20
BODY = 4 * MIB
# Over what a web process uses when idle. Parsing 4 MiB of tiny values whole would take 100 MiB.
MEMORY_CAP = 60 * MIB
JUNK_REQUESTS = 50 * int(os.environ.get("FUZZ_EXAMPLES", "8"))
SEED = int(os.environ.get("FUZZ_SEED", "1"))

TARGETS = [
    (b"POST", b"/v1/scores"),
    (b"POST", b"/v1/scores/batch"),
    (b"POST", b"/v1/games/my-game/decisions"),
    (b"PUT", b"/v1/games/my-game/players/ava"),
    (b"GET", b"/v1/boards/my-game:solo/top"),
    (b"GET", b"/v1/boards/my-game:solo/live?top=1"),
    (b"GET", b"/v1/docs"),
    (b"GET", b"/boards/my-game:solo"),
    (b"GET", b"/admin/"),
    (b"POST", b"/admin/login/"),
    (b"GET", b"/static/admin/css/base.css"),
    (b"GET", b"/healthz"),
    (b"GET", b"/metrics"),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    up = Up(tmp_path_factory.mktemp("limits") / "data", "--no-demo")
    try:
        key = up.ready().add_game()
        game = GameClient(f"http://127.0.0.1:{up.port}", "my-game", {"manager": key, "server": key})
        game.mode(public=True)
        game.submit("ava", 1)
        family = psutil.Process(up.pid("web")).children(recursive=True)
        credential = f"Authorization: Bearer {key}".encode()
        yield SimpleNamespace(up=up, port=up.port, game=game, web=family, credential=credential)
        game.close()
    finally:
        up.stop()


@pytest.fixture
def survives(server):
    yield
    assert all(process.is_running() for process in server.web)
    server.game.submit("ava", 2)


def status_bytes(process, name):
    with open(f"/proc/{process.pid}/status") as lines:  # noqa: PTH123
        return next(int(line.split()[1]) for line in lines if line.startswith(name)) * 1024


@pytest.fixture
def memory_growth(server, survives):
    """Gives the most by which any web process's resident memory has risen, at its peak."""
    if not hasattr(resource, "prlimit"):
        pytest.skip("A peak is read from Linux's /proc.")
    for process in server.web:
        with open(f"/proc/{process.pid}/clear_refs", "w") as peak:  # noqa: PTH123
            peak.write("5")
    before = {process: status_bytes(process, "VmRSS") for process in server.web}
    return lambda: max(status_bytes(each, "VmHWM") - before[each] for each in before)


def filled(before, item, after):
    """As many items as fit in a body."""
    count = (BODY - len(before) - len(after)) // (len(item) + 1)
    return before + ",".join([item] * count) + after


EVENT = '{"eventId":"big","modeId":"solo","playerId":"ava","score":'
SCORE = ("POST", "/v1/scores")
BATCH = ("POST", "/v1/scores/batch")
FRIENDS = ("PUT", "players/ava/friends")
PAST_A_LIMIT = {
    "body": (*SCORE, lambda: " " * (BODY + 1), 413),
    "page body": ("POST", "/admin/login/", lambda: (b" " * MIB for _ in range(6)), 413),
    "chunked body": (*SCORE, lambda: (b" " * MIB for _ in range(6)), 413),
    "batch": (*BATCH, lambda: filled('{"events":[', EVENT + "1}", "]}"), 413),
    "batch of zeros": (*BATCH, lambda: filled('{"events":[', "0", "]}"), 413),
    "friends": (*FRIENDS, lambda: json.dumps({"friendIds": ["x" * 128] * 30_000}), 400),
    "tiny friends": (*FRIENDS, lambda: filled('{"friendIds":[', '"ab"', "]}"), 413),
    "name": ("PUT", "players/ava", lambda: json.dumps({"name": "x" * (BODY - 20)}), 400),
    "metadata": (*SCORE, lambda: EVENT + '1,"metadata":{"a":"' + "x" * (BODY - 99) + '"}}', 400),
    "depth": (*SCORE, lambda: EVENT + '1,"metadata":' + '{"a":' * 500 + "1" + "}" * 501, 400),
    "nesting": (*SCORE, lambda: "[" * BODY, 413),
    "nesting in a batch": (*BATCH, lambda: '{"events":' + "[" * (BODY - 20), 400),
    "long integer": (*SCORE, lambda: EVENT + "9" * (BODY - 99) + "}", 400),
    "long fraction": (*SCORE, lambda: EVENT + "0." + "9" * (BODY - 99) + "}", 400),
    "exponent": (*SCORE, lambda: EVENT + "1e999999999999}", 400),
    "many long integers": (*SCORE, lambda: filled("[", "9" * 4000, "]"), 400),
    "tiny fractions": (*SCORE, lambda: filled(EVENT + '1,"metadata":{"a":[', "0.1", "]}}"), 413),
    "tiny lists": ("PUT", "modes/solo", lambda: filled('{"scopes":[', "[]", "]}"), 413),
    "limit": ("GET", "/v1/boards/my-game:solo/top?limit=1000000000", lambda: None, 400),
    "radius": ("GET", "/v1/boards/my-game:solo/around/ava?radius=1000000000", lambda: None, 400),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_request_past_a_limit_is_refused_in_little_memory(server, memory_growth, limit):
    method, path, content, status = PAST_A_LIMIT[limit]
    spent = -sum(process.cpu_times().user for process in server.web)
    assert problem_of(server.game.call(method, path, content=content()))[0] == status
    spent += sum(process.cpu_times().user for process in server.web)
    print(limit, f"{spent:.2f} s of CPU, {memory_growth() / MIB:.0f} MiB")
    assert memory_growth() < MEMORY_CAP


def test_many_large_bodies_at_once_are_refused_and_not_held(server, memory_growth):
    head = junk.request(b"POST", b"/v1/scores", [server.credential, b"Content-Length: %d" % BODY])

    def stall(line):
        line.sendall(head + b" " * (BODY - 1))

    def is_refused(line):
        try:
            return line.recv(4096, socket.MSG_PEEK | socket.MSG_DONTWAIT).startswith(
                b"HTTP/1.1 503"
            )
        except BlockingIOError:
            return False

    with ExitStack() as stack:
        address = ("127.0.0.1", server.port)
        lines = [stack.enter_context(socket.create_connection(address)) for _ in range(100)]
        for line in lines:
            stall(line)
        eventually(lambda: sum(map(is_refused, lines)) >= len(lines) - 8 * len(server.web))
        body_of(server.game.post(server.game.event("ava", 1)), 202)
    assert memory_growth() < 2 * MEMORY_CAP


def server_errors(server, requests):
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda each: junk.status_of(server.port, each), requests))
    assert any(statuses)
    failed = [each for each, status in zip(requests, statuses, strict=True) if status == 500]
    for each in failed:
        print(each.replace(server.credential, b"KEY")[:300])
    return failed


def test_junk_gets_no_server_error(server, survives):
    chance = random.Random(SEED)
    requests = [
        junk.drawn(chance, *chance.choice(TARGETS), server.credential) for _ in range(JUNK_REQUESTS)
    ]
    requests += [chance.randbytes(200) for _ in range(10)]
    requests.append(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + chance.randbytes(200))
    assert server_errors(server, requests) == []


def test_http_2_with_its_far_larger_limits_is_not_spoken(server, survives):
    with socket.create_connection(("127.0.0.1", server.port), timeout=10) as line:
        line.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        assert line.recv(100).startswith(b"HTTP/1.1 400")


def test_bad_upgrades_and_frames_get_no_server_error(server, survives):
    live = b"/v1/boards/my-game:solo/live?top=1"
    for path in (live, b"/v1/scores", b"/admin/", b"/boards/my-game:solo"):
        assert server_errors(server, list(junk.upgrades(path, server.credential))) == []
    handshake = junk.request(b"GET", live, [server.credential, *junk.UPGRADE])
    for frame in junk.FRAMES:
        assert junk.status_of(server.port, handshake, frame, patience_seconds=10) == 101
