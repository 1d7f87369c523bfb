"""A region's gateway before the test run's own service. tests/scale has two whole regions."""

import asyncio
from contextlib import contextmanager
from unittest import mock

import httpx
import psycopg
import pytest
from django.conf import settings

from foundation.http import shapes
from foundation.regions import ownership
from foundation.regions.models import Epoch
from foundation.regions.ownership import Ownership
from foundation.regions.peers import Peers, Report
from foundation.regions.role import RegionRole
from foundation.stores import fairness
from operations.local import ports
from operations.regions import forwarding
from operations.regions.gateway import Gateway
from tests.api.test_shared_caches import is_shared
from tests.clients.proxy import answer, proxy_to
from tests.support.client import problem_of
from tests.support.waiting import eventually
from tests.support.work import weighed

UNAVAILABLE = (503, "unavailable")
EXPORT = "/v1/games/g/players/ava/export"


def connect():
    return psycopg.connect(settings.DATABASE_URL, autocommit=True)


def record(*epoch):
    with connect() as line:
        ownership.record(line, Ownership(*epoch))


@pytest.fixture
def other(service, game):
    """The region `us`, which is the service behind a proxy."""
    game.get("modes")  # The catalog starts to listen on the service's loop, which stays.
    with proxy_to(service.url) as proxy:
        yield proxy
    Epoch.objects.all().delete()


class Region:
    """The region `eu`. Its application says 202 to everything, after doing `meanwhile`."""

    def __init__(self, role):
        self.role, self.meanwhile, self.served = role, lambda: None, 0

    async def _application(self, scope, receive, send):
        self.served += 1
        self.meanwhile()
        await send({"type": "http.response.start", "status": 202, "headers": []})
        await send({"type": "http.response.body", "body": b"stored"})

    def call(self, method, path, *, is_encoded=True, **options):
        async def gateway(scope, receive, send):
            raw = {} if is_encoded else {"raw_path": path.encode()}
            await Gateway(self._application, self.role)(scope | raw, receive, send)

        async def asking():
            transport = httpx.ASGITransport(gateway)
            async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
                return await http.request(method, path, headers=headers, **options)

        headers = {"Connection": "close"} | options.pop("headers", {})
        return asyncio.run(asking())


@contextmanager
def region(other_url):
    role = RegionRole("eu", {"eu": "http://localhost", "us": other_url}, connect)
    try:
        role.started.result(15)
        yield Region(role)
    finally:
        role.stop()


def test_the_first_region_listed_claims_the_first_epoch(other):
    with region(other.url) as eu:
        assert eu.call("GET", "/regionz").json().items() >= {"role": "owner", "epoch": 1}.items()
        assert eventually(lambda: eu.call("POST", "/v1/scores").is_success)


def test_an_answer_is_withheld_if_ownership_moved_while_it_was_made(other):
    with region(other.url) as eu:
        eventually(lambda: not eu.role.refusal())
        eu.meanwhile = lambda: record(2, "us")
        refused = eu.call("POST", "/v1/scores")
    assert eu.served == 1
    assert problem_of(refused) == UNAVAILABLE
    assert refused.headers["retry-after"]


def test_an_owner_that_no_longer_waits_for_its_standby_takes_no_write(other):
    record(1, "eu", "us")
    with region(other.url) as eu:
        eventually(lambda: "regions release" in eu.call("POST", "/v1/scores").text)
        assert problem_of(eu.call("GET", "/v1/games/g/events/e")) == UNAVAILABLE
        assert eu.served == 0
        assert eu.call("GET", "/v1/boards/g:m/top").text == "stored"


def test_an_owner_gives_way_to_a_later_epoch_and_remembers_it(other):
    record(1, "eu")
    other.rule = answer(200, shapes.encode(Report.of("us", "owner", Ownership(2, "us", "eu"))))
    with region(other.url) as eu:
        eventually(lambda: eu.role.kind == "deposed" and Epoch.objects.count() == 2)
    assert Epoch.objects.values_list("owner", "standby").get(number=2) == ("us", "")


def test_a_claim_from_another_install_is_not_believed(other, settings):
    other.rule = answer(200, shapes.encode(Report.of("us", "owner", Ownership(2, "us"))))
    peers = Peers("eu", {"us": other.url})
    assert eventually(lambda: peers.ask()["us"]).epoch == 2
    settings.SECRET_KEY = "another"
    assert peers.ask() == {"us": None}


def test_strangers_wait_for_the_owner_apart_from_a_games_servers(other, game):
    record(1, "us")
    lanes, held = [], fairness.FairSemaphore.acquired

    def noting(slots, patience_seconds=None):
        if patience_seconds == forwarding.WAIT_SECONDS:
            lanes.append(fairness.lane.get())
        return held(slots, patience_seconds)

    with region(other.url) as eu, mock.patch.object(fairness.FairSemaphore, "acquired", noting):
        for key in (game.keys["server"], "made-up"):
            eu.call("POST", "/v1/scores", json={}, headers={"Authorization": f"Bearer {key}"})
    assert lanes == [f"{game.id}:keys", "strangers"]


def test_a_write_goes_to_the_owner_as_it_was_sent(other, game):
    record(1, "us")
    game.mode()
    key = {"Authorization": f"Bearer {game.keys['server']}"}
    event = game.event("a/b", 5)
    with region(other.url) as eu:
        assert eu.call("POST", "/v1/scores", json=event, headers=key).status_code == 202
        assert problem_of(eu.call("POST", "/v1/scores", json=event)) == (401, "unauthenticated")
        path = f"/v1/games/{game.id}/players/a%2Fb"
        assert eu.call("PUT", path, json={"name": "Bea"}, headers=key).json()["playerId"] == "a/b"
        huge = eu.call("POST", "/v1/scores", content=b" " * (4 * 2**20 + 1), headers=key)
        assert problem_of(huge) == (413, "too_large")
        assert eu.call("GET", "/admin/?q=1").headers["location"] == f"{other.url}/admin/?q=1"
    assert eu.served == 0
    assert game.post(event).json()["duplicate"]


def test_a_forwarded_read_is_shared_only_if_it_is_anonymous_and_public(other, game):
    record(1, "us")
    game.mode(public=True)
    game.mode("secret")
    public, secret = (f"/v1/games/{game.id}/modes/{mode}/seasons" for mode in ("solo", "secret"))
    key = {"Authorization": f"Bearer {game.keys['server']}"}
    with region(other.url) as eu:
        assert is_shared(eu.call("GET", public))
        assert not is_shared(eu.call("GET", secret))
        for own in (key, {"Cookie": "a=b"}, {"X-Request-ID": "mine"}):
            answer = eu.call("GET", public, headers=own)
            assert answer.is_success and not is_shared(answer)


def test_a_key_with_a_space_after_it_is_forwarded_and_never_logged(other, game, caplog):
    record(1, "us")
    game.mode()
    key = game.keys["server"]
    with region(other.url) as eu:
        answered, _ = (
            eu.call(
                "POST", "/v1/scores", json=game.event("ava", 5), headers={"Authorization": each}
            )
            for each in (f"Bearer {key} ", f"Bearer {key}\f!")
        )
    assert key not in caplog.text
    assert answered.status_code == 202


def test_a_path_in_plain_utf8_is_forwarded(other, game):
    record(1, "us")
    key = {"Authorization": f"Bearer {game.keys['server']}"}
    with region(other.url) as eu:
        path = f"/v1/games/{game.id}/players/zoë%2F1"
        answered = eu.call("PUT", path, is_encoded=False, json={}, headers=key)
    assert answered.json().get("playerId") == "zoë/1"


def test_what_was_forwarded_once_is_not_forwarded_again(other):
    record(1, "us")
    with region(other.url) as eu:
        eu.call("POST", "/v1/scores")
        (passed,) = [each for each in other.requests if each.method == "POST"]
        assert problem_of(eu.call("POST", "/v1/scores", headers=passed.headers)) == UNAVAILABLE
    assert [each for each in other.requests if each.method == "POST"] == [passed]


def test_an_owner_that_cannot_be_reached_is_a_503_to_send_again(other):
    record(1, "us")
    other.rule = answer(502)
    for url in (other.url, f"http://{ports.HOST}:{ports.any_free()}"):
        with region(url) as eu:
            refused = eu.call("POST", "/v1/scores")
        assert problem_of(refused) == UNAVAILABLE
        assert refused.headers["retry-after"]


def long_answer(piece, count, *, is_whole=True):
    def send(link):
        link.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for _ in range(count):
            link.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        link.wfile.write(b"0\r\n\r\n" if is_whole else b"")

    return send


def test_a_long_answer_is_passed_on_as_it_comes(other, workers):
    record(1, "us")
    piece, sizes = b"x" * 50_000, []
    scope = {"type": "http", "method": "GET", "path": EXPORT, "raw_path": EXPORT.encode()}
    scope |= {"query_string": b"", "headers": [(b"host", b"localhost")]}
    unread = [{"type": "http.request"}]

    async def receive():
        return unread.pop() if unread else await asyncio.Future()

    async def send(message):
        sizes.append(len(message.get("body", b"")))

    with region(other.url) as eu:
        gateway = Gateway(None, eu.role)
        other.rule = long_answer(piece, 400)
        with workers.paused(), weighed() as work:
            asyncio.run(gateway(scope, receive, send))
    assert sum(sizes) == 400 * len(piece)
    assert work.peak_bytes < 8_000_000


def test_an_answer_that_breaks_off_never_looks_whole(other):
    record(1, "us")
    with region(other.url) as eu:
        other.rule = long_answer(b"x" * 1_000, 1, is_whole=False)
        assert problem_of(eu.call("GET", EXPORT)) == UNAVAILABLE
        other.rule = long_answer(b"x" * 50_000, 20, is_whole=False)
        with pytest.raises(httpx.RemoteProtocolError):
            eu.call("GET", EXPORT)
