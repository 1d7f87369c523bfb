"""Clients on bare sockets, which send a request and then do only what a test tells them."""

import errno
import resource
import select
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

from tests.limits import junk

METADATA = {"replay": "x" * 2000}
KINDS = {
    "get": ("top?limit={size}", []),
    "sse": ("live?top={size}", []),
    "websocket": ("live?top={size}", junk.UPGRADE),
}


def fill_largest_board(game, mode="solo"):
    """Its top 1,000 is an answer of over 2 MB."""
    game.mode(mode, public=True)
    game.fill([game.event(f"p{n}", n, modeId=mode, metadata=METADATA) for n in range(1000)], mode)


class Clients(ExitStack):
    def __init__(self, game):
        super().__init__()
        self._game = game
        _, files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(files, 8192), files))

    def sending(self, sent):
        line = socket.create_connection(("127.0.0.1", urlsplit(self._game.url).port), 20)
        self.enter_context(line).sendall(sent)
        return line

    def getting(self, path, headers=()):
        return self.sending(junk.request(b"GET", path.encode(), list(headers)))

    def asking(self, kind, size=1000, mode="solo"):
        """For the first `size` entries."""
        what, headers = KINDS[kind]
        return self.getting(f"/v1/boards/{self._game.id}:{mode}/{what.format(size=size)}", headers)


def was_reset(line):
    """Without reading from it."""
    poll = select.poll()
    poll.register(line, 0)
    return bool(poll.poll(0))


def first_bytes(line):
    """Without taking them. Empty if none have come."""
    poll = select.poll()
    poll.register(line, select.POLLIN)
    try:
        return line.recv(2048, socket.MSG_PEEK) if poll.poll(0) else b""
    except OSError as error:
        assert error.errno == errno.ECONNRESET
        return b""


def was_turned_away(line):
    return was_reset(line) or b'"overloaded"' in first_bytes(line)


def read_until(line, ending):
    received = bytearray()
    while ending not in received[-70_000:]:
        chunk = line.recv(65_536)
        assert chunk, bytes(received[-300:])
        received += chunk
    return bytes(received)


def read_to_end(line):
    return b"".join(iter(lambda: line.recv(65_536), b""))
