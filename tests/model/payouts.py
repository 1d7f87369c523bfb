"""A game's own server, which takes reward webhooks on loopback as docs/webhooks.md tells it to."""

import threading
from contextlib import contextmanager, suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from standardwebhooks import Webhook

from tests.model.prizes import Prize

TYPES = ["rewards.granted", "rewards.revised", "rewards.restated"]


class Statement(NamedTuple):
    """What one message said of one grant."""

    at: datetime
    revision: int
    is_granted: bool
    grant_id: str
    prize: Prize


class Payouts:
    def __init__(self):
        self.secret = None
        self.message_count = 0
        self._statements = []
        self._restated = []  # The mode and season, and the time, of each `rewards.restated`.

    def take(self, message):
        data, at = message["data"], datetime.fromisoformat(message["timestamp"])
        self.message_count += 1
        if message["type"] == "rewards.restated":
            self._restated.append(((data["modeId"], data["seasonId"]), at))
        for name, is_granted in [("grants", True), ("granted", True), ("revoked", False)]:
            self._statements += [
                Statement(at, data["revision"], is_granted, grant["grantId"], Prize.of(grant))
                for grant in data.get(name, [])
            ]

    def named(self):
        """Each pair of a grant's ID and its prize that any message gave."""
        return {(each.grant_id, each.prize) for each in list(self._statements)}

    def ever_granted(self):
        return {each.prize for each in list(self._statements) if each.is_granted}

    def standing(self):
        """What was granted, less what was revoked: a prize for each ID."""
        latest = {each.grant_id: each for each in sorted(self._statements) if self._holds(each)}
        return sorted(each.prize for each in latest.values() if each.is_granted)

    def _holds(self, said):
        """After a restore, a season's complete list replaces all that was said before it."""
        return not any(of == said.prize[:2] and at > said.at for of, at in list(self._restated))


@contextmanager
def served(payouts, refuses=lambda message_id: False):
    """Gives the URL. A message that it `refuses` comes again, after later ones."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            length = int(self.headers["content-length"])
            with suppress(OSError):  # The sender may be killed.
                if len(content := self.rfile.read(length)) == length:
                    if not (is_refused := refuses(self.headers["webhook-id"])):
                        payouts.take(Webhook(payouts.secret).verify(content, dict(self.headers)))
                    self.send_response(500 if is_refused else 204)
                    self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
            thread.join()
