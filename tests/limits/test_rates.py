"""Rate limits for keys, players and addresses."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_network
from types import SimpleNamespace
from unittest import mock

import pytest
from django.core.management import CommandError

from boards.access import throttles
from boards.models import ApiKey, AuditEntry
from foundation.stores import allowances
from tests.console.staff import StaffClient, new_user
from tests.support import redis_sets
from tests.support.caches import cache_at, cache_out_of_reach
from tests.support.client import ANONYMOUS, body_of, problem_of
from tests.support.commands import new_key, printed_by
from tests.support.waiting import eventually


@pytest.fixture
def clock(monkeypatch):
    """The limits' own, which stands still. Redis's cannot, so the process then counts alone."""
    clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(allowances, "time", clock)
    monkeypatch.setattr(allowances, "shared", SimpleNamespace(run_script=lambda *_: None))
    monkeypatch.setattr(throttles, "_allowances", allowances.Allowances("test", burst_seconds=1))
    return clock


def admitted(game, tries, **options):
    statuses = [game.read("solo", "top", **options).status_code for _ in range(tries)]
    assert set(statuses) <= {200, 429}
    return statuses.count(200)


def test_nobody_is_limited_unless_the_operator_says_so(game, clock):
    game.mode(public=True)
    for by in (game.keys["server"], game.token("ava"), ANONYMOUS):
        assert admitted(game, 30, by=by) == 30


def test_key_gets_its_rate_and_saves_up_one_second_at_most(game, clock):
    game.mode()
    key, other = (new_key(game.id, "--role", "server", "--rate", "4") for _ in range(2))
    assert admitted(game, 6, by=key) == 4
    refused = game.post(game.event("ava", 1), by=key)
    assert (problem_of(refused), refused.headers["retry-after"]) == ((429, "rate_limited"), "1")
    assert game.get("events")["events"] == []
    assert admitted(game, 6, by=other) == 4
    clock.now += 0.5
    assert admitted(game, 6, by=key) == 2
    clock.now += 60
    assert admitted(game, 6, by=key) == 4


def test_batch_counts_its_events_and_retry_after_is_long_enough(game, clock):
    game.mode()
    key = new_key(game.id, "--role", "server", "--rate", "10")
    results = game.batch([game.event("ava", n) for n in range(55)], by=key)
    assert {each["status"] for each in results} == {"accepted"}
    assert game.post(game.event("ava", 1), by=key).headers["retry-after"] == "5"
    clock.now += 4
    assert admitted(game, 1, by=key) == 0
    clock.now += 1
    body_of(game.post(game.event("ava", 1), by=key), 202)


def test_batches_sent_together_cannot_all_overdraw_their_key(game, clock):
    game.mode()
    key = new_key(game.id, "--role", "server", "--rate", "10")
    all_let_in = threading.Barrier(3)

    def send(_):
        def body():
            yield b'{"events":'
            all_let_in.wait()
            yield json.dumps([game.event("ava", n) for n in range(50)]).encode() + b"}"

        return game.call("POST", "/v1/scores/batch", content=body(), by=key).status_code

    with ThreadPoolExecutor(3) as senders:
        assert sorted(senders.map(send, range(3))) == [200, 429, 429]


def test_rate_is_changed_and_lifted_while_the_key_is_in_use(game, clock):
    game.mode()
    key = game.keys["server"]
    game.top(by=key)
    printed_by("keys", "limit", game.id, key, "--rate", "2")
    eventually(lambda: admitted(game, 1, by=key) == 0)
    assert "2 a second" in printed_by("keys", "list", game.id)
    printed_by("keys", "limit", game.id, key, "--rate", "none")
    eventually(lambda: admitted(game, 5, by=key) == 5)
    changes = AuditEntry.objects.filter(game__slug=game.id, action="key.limit").order_by("id")
    assert [each.details["rate"] for each in changes] == [2, None]


@pytest.mark.parametrize("rate", ["0", "-1", "9" * 12, "fast"])
def test_rate_that_makes_no_sense_is_refused(game, rate):
    with pytest.raises(CommandError, match="rate"):
        new_key(game.id, "--role", "server", f"--rate={rate}")
    with pytest.raises(CommandError, match="rate"):
        printed_by("keys", "limit", game.id, game.keys["server"], f"--rate={rate}")


def test_console_sets_and_lifts_a_rate(game, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    with StaffClient(game.url, new_user()) as staff:
        staff.submit("boards/apikey/add/", game=game.id, name="capped", rate="2500")
        row = ApiKey.objects.get(game__slug=game.id, name="capped")
        assert "2,500 a second" in staff.read("boards/apikey/", game=game.id)
        assert "rate" in staff.refusal(f"boards/apikey/{row.id}/limit/", rate="0")
        staff.submit(f"boards/apikey/{row.id}/limit/", rate="")
        assert "a second" not in staff.read("boards/apikey/", game=game.id)


def test_player_has_one_allowance_for_all_their_tokens(game, new_game, clock, settings):
    other_game = new_game()
    game.mode(), other_game.mode()
    settings.PLAYER_RATE_LIMIT = 3
    assert [admitted(game, 2, by=game.token("ava")) for _ in range(3)] == [2, 1, 0]
    assert admitted(game, 4, by=game.token("ben")) == 3
    assert admitted(other_game, 4, by=other_game.token("ava")) == 3
    assert admitted(game, 4) == 4


def test_anonymous_reader_is_known_by_the_address_that_a_trusted_proxy_gives(game, clock, settings):
    game.mode(public=True)
    settings.ANONYMOUS_RATE_LIMIT = 2

    def from_two_addresses():
        claims = ({"X-Forwarded-For": f"192.0.2.{n}"} for n in (1, 2))
        return [admitted(game, 3, by=ANONYMOUS, headers=each) for each in claims]

    assert from_two_addresses() == [2, 0]
    settings.TRUSTED_PROXIES = [ip_network("127.0.0.1")]
    assert from_two_addresses() == [2, 2]


def test_public_pages_spend_the_anonymous_allowance_and_their_files_do_not(game, clock, settings):
    game.mode(public=True)
    settings.ANONYMOUS_RATE_LIMIT = 2

    def visit(path):
        return game.call("GET", path, by=ANONYMOUS, headers={"Accept": "text/html"})

    assert [visit(path).status_code for path in ("/", f"/boards/{game.id}:solo")] == [200, 200]
    refused = visit(f"/boards/{game.id}:solo?embed=1")
    assert (refused.status_code, "try again by itself" in refused.text) == (429, True)
    assert admitted(game, 1, by=ANONYMOUS) == 0
    assert {visit(path).status_code for path in ("/static/boards/site.css", "/admin/login/")} == {
        200
    }


def test_key_waits_for_what_it_has_spent_in_another_process(game, tmp_path):
    game.mode()
    key, other = (new_key(game.id, "--role", "server", "--rate", "2") for _ in range(2))
    with redis_sets.Server(tmp_path) as server:
        server.do("ACL SETUSER limited on >a,b ~fr:* &fr:* +@all -@dangerous +info")
        with cache_at(f"redis://limited:a,b@127.0.0.1:{server.port}"):
            assert admitted(game, 3, by=game.keys["server"]) == 3
            assert server.client.keys() == []  # That key has no limit.
            with mock.patch.object(throttles, "_allowances", allowances.Allowances("requests", 1)):
                game.batch([game.event("ava", n) for n in range(1000)], by=key)
                (total,) = eventually(server.client.keys)
                eventually(lambda: server.client.ttl(total) > 400)

            def seconds_to_wait():
                return int(game.read("solo", "top", by=key).headers.get("retry-after", 0))

            eventually(lambda: 400 < seconds_to_wait() <= 505)
            assert admitted(game, 2, by=other) == 2


def test_process_counts_alone_while_redis_is_away(game):
    game.mode()
    key = new_key(game.id, "--role", "server", "--rate", "1")
    with cache_out_of_reach():
        game.batch([game.event("ava", n) for n in range(100)], by=key)
        assert admitted(game, 3, by=key) == 0
