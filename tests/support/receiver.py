"""A webhook receiver on loopback.

with receiving() as receiver:
    receiver.subscribe(game, types=["season.closed"])
    ...
    [message] = receiver.wait_for(1)
"""

import base64
import hmac
import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from django.test import override_settings

from boards.models import Game
from scoring.models import Webhook
from tests.support.waiting import eventually


@dataclass
class Received:
    path: str
    headers: dict
    content: bytes

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def type(self):
        return json.loads(self.content)["type"]

    @property
    def data(self):
        return json.loads(self.content)["data"]

    def is_signed_with(self, secret):
        """Worked out from the specification, without the library that signs."""
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        signed = f"{self.id}.{self.headers['webhook-timestamp']}.".encode() + self.content
        expected = base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
        return f"v1,{expected}" in self.headers["webhook-signature"].split()


def status(code, **headers):
    def answer(handler):
        handler.send_response(code)
        for name, value in (headers | {"content_length": 0}).items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()

    return answer


def hang(handler):
    """Until the receiver is released."""
    handler.server.released.wait()
    status(200)(handler)


def endless(start, piece, gap_seconds):
    def answer(handler):
        handler.close_connection = True
        handler.wfile.write(start)
        while not handler.server.released.wait(gap_seconds):
            handler.wfile.write(piece)

    return answer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # The sender may hang up.
            super().handle()

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.answers.pop(0) if self.server.answers else status(200)
        self.server.received.append(Received(self.path, headers, content))
        answer(self)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """Gives each of `answers` once, in order, and then 200."""

    request_queue_size = 128

    def __init__(self, answers, tls):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answers = list(answers)
        self.received = []
        self.released = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/hook"

    def subscribe(self, game, webhook="main", **fields):
        """Gives the secret."""
        return game.put(f"webhooks/{webhook}", {"url": self.url} | fields)["secret"]

    def of_type(self, type=None):
        return [each for each in self.received if type in (None, each.type)]

    def wait_for(self, count, type=None, seconds=15):
        eventually(lambda: len(self.of_type(type)) >= count, seconds)
        return self.of_type(type)


@contextmanager
def receiving(*answers, tls=None):
    with (
        Receiver(answers, tls) as receiver,
        override_settings(WEBHOOK_ALLOWED_NETWORKS=["127.0.0.0/8"]),
    ):
        thread = threading.Thread(target=receiver.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield receiver
        finally:
            # Or retries would go to whatever has this port next.
            Webhook.objects.filter(url__regex=rf":{receiver.server_port}\b").update(enabled=False)
            receiver.released.set()
            receiver.shutdown()
            thread.join()


def idle_webhook(game, slug, message_id):
    """A disabled webhook with one delivery. Nothing is ever sent to it."""
    webhook, _ = Webhook.objects.get_or_create(
        game=Game.objects.get(slug=game.id), slug=slug, url="https://127.0.0.1/", enabled=False
    )
    webhook.deliveries.create(message_id=message_id, type="webhook.test", data={}, state="failed")
