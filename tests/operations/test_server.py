"""HTTP and WebSocket as our connection class speaks them, to an application that only echoes."""

import asyncio
import gc
import http.client
import json
import socket
import struct
import threading
from contextlib import closing, contextmanager

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from operations.server import listening, output
from operations.server.connection import Connection
from tests.limits import junk
from tests.limits.stalling import read_to_end, read_until
from tests.support.waiting import eventually

GET = b"GET / HTTP/1.1\r\n\r\n"
LAST = b"GET /last HTTP/1.1\r\nConnection: close\r\n\r\n"
CHUNKED = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"


async def echo(scope, receive, send):
    if scope["type"] == "websocket":
        await receive()
        await send({"type": "websocket.accept"})
        await send({"type": "websocket.send", "text": "x" * int(scope["query_string"] or 1)})
        if (await receive())["type"] == "websocket.receive":
            await send({"type": "websocket.close", "code": 4400})
    elif scope["type"] == "http":
        await answer(scope, receive, send)
    else:
        for stage in ("startup", "shutdown"):
            await receive()
            await send({"type": f"lifespan.{stage}.complete"})


async def answer(scope, receive, send):
    path, body, message = scope["path"], b"", {"more_body": True}
    while path != "/unread" and message.get("more_body"):
        message = await receive()
        body += message.get("body", b"")
    headers = [(b"split", b"a\r\nset-cookie: b")] if path == "/split" else []
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    if path in ("/stream", "/broken"):
        await send({"type": "http.response.body", "body": b" ", "more_body": True})
        await asyncio.sleep(0)
    if path == "/broken":
        raise ValueError("On purpose.")
    seen = {"path": path, "body": body.decode(), "headers": len(scope["headers"])}
    await send({"type": "http.response.body", "body": json.dumps(seen).encode()})


@contextmanager
def serving(**options):
    listener, server = listening.bind("127.0.0.1", 0), listening.server_of(echo, **options)
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        eventually(lambda: server.started)
        yield listener.getsockname()[1]
        # The timer is the whole process's, and would be lost with this event loop.
        eventually(lambda: not output._slow_clients._is_looking)
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def port():
    with serving() as chosen:
        yield chosen


def opened(port, sent=b""):
    line = socket.create_connection(("127.0.0.1", port), 10)
    line.sendall(sent)
    return line


def exchange(port, sent):
    with opened(port, sent) as line:
        return read_to_end(line)


def test_connection_is_kept_through_every_kind_of_body(port):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as client:
        client.connect()
        line = client.sock
        for path, body in [("/", "a"), ("/stream", "b" * 300_000), ("/", iter([b"c", b"d"]))]:
            client.request("POST", path, body)
            assert json.load(client.getresponse())["body"] == (body if type(body) is str else "cd")
        client.request("HEAD", "/stream")
        assert client.getresponse().read() == b""
        client.request("GET", "/%C3%A9%2F?a#b")
        assert json.load(client.getresponse())["path"] == "/é/"
        assert client.sock is line


def test_pipelined_requests_are_answered_in_order(port):
    sent = b"".join(b"POST /%d HTTP/1.1\r\nContent-Length: 1\r\n\r\nx" % n for n in range(2000))
    with opened(port) as line:
        threading.Thread(target=line.sendall, args=(sent + LAST,)).start()
        paths = [each.partition(b'"')[0] for each in read_to_end(line).split(b'"path": "/')[1:]]
    assert paths == [*(b"%d" % n for n in range(2000)), b"last"]


def test_request_may_arrive_a_byte_at_a_time(port):
    with opened(port) as line:
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in CHUNKED + b"2\r\nab\r\n0\r\nAuthorization: late\r\n\r\n" + LAST:
            line.sendall(bytes([byte]))
        answers = read_to_end(line)
    assert b'"body": "ab", "headers": 1}' in answers
    assert answers.endswith(b'"/last", "body": "", "headers": 1}')


@pytest.mark.parametrize(
    ("target", "path"), [(b"http://a.example/b?c", "/b"), ("/é".encode(), "/é"), (b"//a", "//a")]
)
def test_forms_of_a_target(port, target, path):
    assert json.dumps(path).encode() in exchange(port, junk.request(b"GET", target, []))


def test_offer_of_http_2_is_ignored_and_its_body_is_read(port):
    offer = b"POST / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 2\r\n\r\nab"
    answers = exchange(port, offer + LAST)
    assert (answers.count(b"HTTP/1.1 200"), b'"body": "ab"' in answers) == (2, True)


def test_http_1_0_gets_no_chunks(port):
    head, _, body = exchange(port, b"GET /stream HTTP/1.0\r\n\r\n").partition(b"\r\n\r\n")
    assert (b"chunked" in head, json.loads(body)["path"]) == (False, "/stream")


def test_body_is_invited_only_when_it_is_wanted(port):
    head = b"POST %b HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
    assert exchange(port, head % b"/unread").startswith(b"HTTP/1.1 200")
    with opened(port, head % b"/") as line:
        assert read_until(line, b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
        line.sendall(b"ab")
        read_until(line, b'"body": "ab"')


def test_unread_body_is_never_taken_for_a_request(port):
    body = GET * 200_000
    answers = exchange(
        port, b"POST /unread HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
    )
    assert (answers.count(b"HTTP/1.1"), b"connection: close" in answers) == (1, True)


REFUSED = {
    "long header": (b"GET / HTTP/1.1\r\nA: " + b"a" * 200_000, 431),
    "long target": (b"GET /" + b"a" * 200_000, 431),
    "many headers": (b"GET / HTTP/1.1\r\n" + b"A: a\r\n" * 102, 431),
    "long trailer": (CHUNKED + b"0\r\nA: " + b"a" * 200_000, 431),
    "two lengths": (CHUNKED[:-2] + b"Content-Length: 5\r\n\r\n0\r\n\r\n", 400),
    "bad chunk": (CHUNKED + b"1\r\na\r\nzz\r\n", 400),
    "tunnel": (b"CONNECT a.example:443 HTTP/1.1\r\n\r\n", 400),
    "old websocket": (junk.request(b"GET", b"/", junk.UPGRADE[:2]), 400),
    "split header": (b"GET /split HTTP/1.1\r\n\r\n", 500),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_refusal_follows_the_earlier_answers_and_ends_the_connection(port, fault):
    sent, status = REFUSED[fault]
    answers = exchange(port, GET + sent + LAST).split(b"HTTP/1.1 ")[1:3]
    assert [int(each[:3]) for each in answers] == [200, status]
    assert b"connection: close" in answers[1]


def test_stream_that_fails_does_not_look_whole(port):
    assert exchange(port, b"GET /broken HTTP/1.1\r\n\r\n").endswith(b"\r\n1\r\n \r\n")


def test_stream_that_fails_does_not_look_whole_without_chunks_either(port):
    """A proxy may speak HTTP/1.0, where an answer ends when the connection is closed."""
    with opened(port, b"GET /broken HTTP/1.0\r\n\r\n") as line, pytest.raises(ConnectionResetError):
        while line.recv(4096):
            pass


@pytest.mark.parametrize("sent", [b"", GET, b"GET / HTTP/1.1\r\nA: "])
def test_connection_without_a_whole_head_is_closed_in_time(sent):
    with serving(idle_seconds=0.2) as port:
        assert exchange(port, sent).count(b"HTTP/1.1") == (sent == GET)


@pytest.mark.parametrize("size", [125, 126, 65_535, 65_536])
def test_websocket_text_of_any_length_and_pings_and_a_close(port, size):
    with connect(f"ws://127.0.0.1:{port}/?{size}", proxy=None) as client:
        assert client.recv(10) == "x" * size
        assert client.ping(b"p" * 125).wait(10)
    assert client.close_code == 1000


@pytest.mark.parametrize(
    "message", ["", "x" * 1_000_000, iter(["", ""])], ids=["empty", "long", "in frames"]
)
def test_application_hears_of_any_websocket_message(port, message):
    with connect(f"ws://127.0.0.1:{port}/", proxy=None) as client:
        client.recv(10)
        with pytest.raises(ConnectionClosed):
            client.send(message)
            client.recv(10)
    assert client.close_code == 4400


def test_pings_of_a_client_that_is_behind_earn_few_pongs(port):
    ping, last = b"\x89\x81\0\0\0\0a", b"\x89\x84\0\0\0\0last"
    with opened(port, junk.request(b"GET", b"/?5000000", junk.UPGRADE)) as line:
        line.recv(1)
        line.sendall(ping * 20_000 + last)
        assert read_until(line, b"\x8a\x04last").count(b"\x8a\x01a") < 10


def test_frame_against_the_protocol_closes_the_websocket(port):
    with opened(port, junk.request(b"GET", b"/", junk.UPGRADE)) as line:
        read_until(line, b"\x81\x01x")
        line.sendall(b"\x81\x02hi")  # Not masked.
        assert read_to_end(line) == b"\x88\x02" + struct.pack("!H", 1002)


def test_closed_connection_does_not_wait_for_the_cycle_collector(port):
    def open_count():
        return sum(
            type(each) is Connection and each._application is echo for each in gc.get_objects()
        )

    gc.collect()
    gc.disable()
    try:
        exchange(port, GET + LAST)
        with connect(f"ws://127.0.0.1:{port}/", proxy=None) as client:
            client.recv(10)
        opened(port, CHUNKED).close()
        eventually(lambda: open_count() == 0)
    finally:
        gc.enable()
