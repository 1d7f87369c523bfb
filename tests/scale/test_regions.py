"""Two real regions. Each test starts with a synchronous standby, and no process is restarted."""

import itertools
import re
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from boards.reads.sources.standings import MAX_PLAYERS
from tests.scale.two_regions import MAX_LAG_SECONDS, as_of, now, two_regions
from tests.support.client import ANONYMOUS, body_of, problem_of, scores
from tests.support.kafka import Topic
from tests.support.live import Feed
from tests.support.waiting import eventually

UNAVAILABLE = (503, "unavailable")
WAITING = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
_modes = itertools.count()


@pytest.fixture(scope="module")
def running():
    with two_regions() as pair:
        yield pair


@pytest.fixture
def pair(running):
    running.heal()
    regions = (running.owner, running.follower)
    logged = [len(each.log) for each in regions]
    yield running
    logs = "\n".join(each.log[start:] for each, start in zip(regions, logged, strict=True))
    print(logs)
    assert "A request failed" not in logs


class Board:
    """One board, as a client of one region sees it. No version that it is given may fall."""

    def __init__(self, game, mode):
        self.game, self.mode, self.version = game, mode, 0

    def event(self, player, score):
        return self.game.event(player, score, modeId=self.mode, eventId=uuid.uuid4().hex)

    def submit(self, player, score):
        return eventually(lambda: self.game.show(self.event(player, score)), 30)

    def top(self):
        # On a new connection, so that any web process may answer.
        answer = self.game.top(self.mode, limit=1000, headers={"Connection": "close"})
        if answer["rankingVersion"] < self.version:
            pytest.fail(f"The version fell from {self.version}: {answer}")
        self.version = answer["rankingVersion"]
        return answer

    def current(self):
        """The first answer that claims to hold all that has been acknowledged."""
        since = now()
        return eventually(lambda: as_of(top := self.top()) >= since and top, 60)

    def stale(self):
        return eventually(lambda: (top := self.top())["stale"] and top)

    def refusal(self, **options):
        response = self.game.read(self.mode, "top", **options)
        return response.is_error and problem_of(response)


@pytest.fixture
def boards(pair):
    """In the owner and in the follower."""
    mode = f"mode-{next(_modes)}"
    with closing(pair.client(pair.owner)) as home, closing(pair.client(pair.follower)) as away:
        eventually(lambda: away.mode(mode, public=True))
        Board(home, mode).submit("ann", 10)
        assert scores(Board(away, mode).current()) == [("ann", 10)]
        yield Board(home, mode), Board(away, mode)


def indexed_versions(region):
    client = region.index.client
    return {key: client.hget(key, "version") for key in client.scan_iter("fr:{*}:meta")}


def remove_indexes(region):
    """From a replica alone, whose primary then has no reason to repair them."""
    client = region.index.client
    client.config_set("replica-read-only", "no")
    client.delete(*indexed_versions(region))
    client.config_set("replica-read-only", "yes")


def test_a_follower_serves_reads_feeds_and_pages_and_forwards_the_rest(pair, boards):
    home, away = boards
    with closing(Feed(away.game, "websocket", away.mode)) as feed:
        assert scores(feed.change()) == [("ann", 10)]
        event = away.event("a/b ü", 20)
        assert away.game.show(event)["standings"][0]["rank"] == 1
        assert scores(feed.change()) == [("a/b ü", 20), ("ann", 10)]
        # It is told of a change, and need not wait until it next looks.
        assert pair.follower.index.client.pubsub_channels("fr:live*")
    assert body_of(home.game.post(event), 202)["duplicate"]
    assert problem_of(away.game.post(event | {"score": 1}))[:2] == (409, "event_conflict")
    assert problem_of(away.game.post(event, by="frk_unknown")) == (401, "unauthenticated")

    away.game.player("a/b ü", name="Bea")
    away.game.befriend("ann", "a/b ü")
    there, here = home.current(), away.current()
    assert here | {"asOf": 0, "stale": 0} == there | {"asOf": 0, "stale": 0}
    eventually(lambda: not away.top()["stale"])
    friends = away.game.friends(away.mode, by=away.game.token("ann"))
    assert scores(friends) == [("a/b ü", 20), ("ann", 10)]
    assert "Bea" in pair.follower.get(f"/boards/game:{away.mode}").text
    console = pair.follower.get("/admin/?a=b")
    assert console.headers["location"].endswith(f":{pair.owner.to_web.port}/admin/?a=b")
    metrics = away.game.call("GET", "/metrics", by=pair.follower.name).text
    assert float(re.search(r"^flowrank_sweep_age_seconds (.*)", metrics, re.M)[1]) < MAX_LAG_SECONDS
    assert "only follows" in pair.follower.run("games", "create", "other", status=1)
    assert f"Synchronous standby: {pair.follower.name}" in pair.follower.run("regions", "status")


def test_a_follower_serves_groups_and_keeps_no_key_for_a_board_without_scores(pair, boards):
    game, mode = boards[1].game, f"{boards[1].mode}-league"
    league = {"tiers": ["low", "high"], "groupSize": 2, "promote": 1}
    game.mode(mode, schedules=[{"every": "manual", "league": league}], countryBoards=True)
    game.put(f"modes/{mode}/seasons/S1", {"startsAt": "2020-01-01T00:00:00Z"})
    eventually(lambda: game.top(f"{mode}:S1:league:ann"))
    with closing(Feed(game, "sse", f"{mode}:current:league:ann")) as feed:
        assert scores(feed.change()) == []
        for player, score in [("ann", 1), ("bob", 2)]:
            Board(game, mode).submit(player, score)
        feed.until(lambda _: scores(feed.views["top"]) == [("bob", 2), ("ann", 1)])
    for scope in ("league-low-999", "league:nobody", "country-IS"):
        assert game.top(f"{mode}:S1:{scope}")["entries"] == []
    kept = {key.split(b":")[-2] for key in pair.follower.common.client.scan_iter("fr:shown:*:S1:*")}
    assert kept <= {b"global}"}

    body_of(game.call("POST", f"modes/{mode}/seasons/S1/transitions", {"to": "closed"}))
    eventually(lambda: game.get(f"modes/{mode}/seasons/S1/league/bob")["nextTier"] == "high")


@pytest.mark.parametrize("shards", [1, 4])
def test_a_board_too_large_for_the_standby_is_read_from_the_replica(boards, shards):
    _, away = boards
    away.game.mode(away.mode, shards=shards)
    for start in range(0, MAX_PLAYERS, 1000):
        away.game.batch([away.event(f"p{n}", 100 + n) for n in range(start, start + 1000)])
    assert away.current()["playerCount"] == MAX_PLAYERS + 1
    eventually(lambda: "fallback" not in away.current(), 60)
    assert away.game.rank("ann", away.mode)["entry"]["rank"] == MAX_PLAYERS + 1


def test_a_replica_that_lags_claims_only_what_it_has(pair, boards):
    home, away = boards
    pair.owner.to_index.silence()
    sent_at = now()
    home.submit("bob", 20)
    home.current()
    lagging = away.stale()
    assert scores(lagging) == [("ann", 10)]
    assert as_of(lagging) <= sent_at
    pair.reconnect()
    assert scores(away.current()) == [("bob", 20), ("ann", 10)]


def test_a_standby_that_lags_claims_only_what_it_has_and_takes_no_version_back(pair, boards):
    home, away = boards
    other = Board(away.game, f"{away.mode}-other")
    home.game.mode(other.mode)
    other.submit("cy", 1)
    other.current()
    standby = pair.follower.postgres
    standby.ask("SELECT pg_wal_replay_pause()")
    try:
        eventually(lambda: standby.ask("SELECT pg_get_wal_replay_pause_state()") == [("paused",)])
        sent_at = now()
        home.submit("bob", 20)
        other.submit("cy", 2)
        eventually(lambda: scores(away.top()) == [("bob", 20), ("ann", 10)])
        eventually(lambda: indexed_versions(pair.follower) == indexed_versions(pair.owner))
        remove_indexes(pair.follower)

        for _ in range(12):
            assert away.refusal(headers={"Connection": "close"}) == (503, "board_rebuilding")
        lagging = other.stale()
        assert scores(lagging) == [("cy", 1)]
        assert as_of(lagging) <= sent_at
    finally:
        standby.ask("SELECT pg_wal_replay_resume()")
    assert scores(away.current()) == [("bob", 20), ("ann", 10)]
    assert scores(other.current()) == [("cy", 2)]


def test_a_follower_outlasts_the_loss_of_the_owners_index(pair, boards):
    home, away = boards
    pair.owner.index.kill()
    pair.owner.index.start()
    home.submit("bob", 20)
    assert scores(away.current()) == [("bob", 20), ("ann", 10)]
    version = b"%d" % away.version
    eventually(lambda: version in indexed_versions(pair.follower).values(), 30)


def test_a_cut_link_stops_writes_and_leaves_reads_stale(pair, boards):
    home, away = boards
    with closing(Feed(away.game, "sse", away.mode)) as feed:
        feed.change()
        pair.cut()
        cut_at = now()
        event = away.event("bob", 20)
        refused = away.game.post(event)
        assert problem_of(refused) == UNAVAILABLE
        assert refused.headers["retry-after"]
        feed.until(lambda message: message.get("stale"))
    for board in boards:
        assert scores(top := board.stale()) == [("ann", 10)]
        assert as_of(top) <= cut_at
    assert problem_of(home.game.post(event)) == UNAVAILABLE
    pair.reconnect()
    eventually(lambda: away.game.show(event), 30)
    assert scores(away.current()) == [("bob", 20), ("ann", 10)]


def test_a_commit_whose_wait_was_cancelled_is_never_acknowledged_or_shown(pair, boards):
    home, away = boards
    old, event = pair.owner, home.event("lost", 99)
    stored = ("SELECT id FROM scoring_event WHERE external_id = %s", event["eventId"])
    home.current()
    indexed = indexed_versions(old)

    def cancel_all_waits():
        old.postgres.ask(f"SELECT pg_cancel_backend(pid) {WAITING}")

    with ThreadPoolExecutor() as pool:
        pair.cut()
        cut_at = now()
        # One is stored, and the other then finds its receipt.
        copies = [pool.submit(home.game.post, event) for _ in range(2)]
        storing = f"SELECT pg_cancel_backend(pid) {WAITING} AND query ~ 'WITH outdated'"
        eventually(lambda: old.postgres.ask(storing))
        eventually(lambda: old.postgres.ask(*stored))
        eventually(lambda: cancel_all_waits() or all(copy.done() for copy in copies))
        assert [problem_of(copy.result()) for copy in copies] == [UNAVAILABLE] * 2
    assert problem_of(home.game.post(event)) == UNAVAILABLE
    assert problem_of(home.game.call("GET", f"events/{event['eventId']}")) == UNAVAILABLE
    eventually(lambda: cancel_all_waits() or (now() - cut_at).seconds > 3)
    assert scores(top := home.stale()) == [("ann", 10)]
    assert as_of(top) <= cut_at
    assert indexed_versions(old) == indexed

    pair.promote()
    assert not pair.owner.postgres.ask(*stored)
    assert scores(away.current()) == [("ann", 10)]


def test_promotion_under_load_loses_nothing_and_fences_the_former_owner(pair, boards):
    home, away = boards
    old, acknowledged, refused = pair.owner, set(), []
    epoch = old.get("/regionz").json()["epoch"]

    def send_until_refused(sender):
        for number in itertools.count():
            event = home.event(f"{sender}-{number % 200}", number)
            if not home.game.post(event).is_success:
                return refused.append(event)
            acknowledged.add(event["eventId"])
        return None

    with ThreadPoolExecutor() as pool:
        senders = [pool.submit(send_until_refused, name) for name in "abcd"]
        eventually(lambda: away.top()["playerCount"] > 100, 60)
        for link in pair.links:
            link.silence()
        away.version = max(away.version, home.top()["rankingVersion"])
        assert f"owns epoch {epoch + 1}" in pair.promote()
        for sender in senders:
            sender.result()
    kept = pair.owner.postgres.ask("SELECT external_id FROM scoring_event")
    assert acknowledged <= {event_id for (event_id,) in kept}
    away.submit("new", 10**6)
    assert scores(away.current())[0] == ("new", 10**6)
    assert "already owns" in pair.owner.run("regions", "promote")

    # A restart makes the commits that were waiting visible.
    indexed = indexed_versions(old)
    old.postgres.stop()
    old.postgres.start()
    for event in refused:
        assert problem_of(home.game.post(event)) == UNAVAILABLE

    pair.reconnect()
    eventually(lambda: old.always_says(role="deposed", owner=pair.owner.name))
    for event in refused:
        body_of(home.game.post(event), 202)
        assert away.game.get(f"events/{event['eventId']}")
    assert home.refusal() == UNAVAILABLE
    assert "Only the owner" in old.run("regions", "release", status=1)
    assert "--accept-loss" in old.run("regions", "promote", status=1)
    assert indexed_versions(old) == indexed

    pair.heal()
    assert home.current()["entries"] == away.current()["entries"]
    pair.owner.run("verify", f"game:{away.mode}")


def test_ownership_can_be_moved_while_both_regions_are_up(pair, boards):
    home, away = boards
    old = pair.owner
    home.submit("bob", 20)
    away.version = home.current()["rankingVersion"]
    pair.promote()
    eventually(lambda: old.always_says(role="deposed"))
    home.submit("cy", 30)
    assert scores(away.current()) == [("cy", 30), ("bob", 20), ("ann", 10)]


def test_a_kafka_consumer_in_a_follower_waits_until_it_is_promoted(pair, boards, tmp_path):
    _, away = boards
    with closing(Topic(away.game, tmp_path)) as topic:
        topic.send(away.event("bob", 20))
        consumer = topic.consume(**pair.follower.settings)
        eventually(lambda: "does not own writes" in consumer.log(), 60)
        assert topic.committed() == 0
        pair.promote()
        eventually(lambda: topic.committed() == 1, 60)
    assert scores(away.current()) == [("bob", 20), ("ann", 10)]


def test_an_asynchronous_standby_is_promoted_only_if_its_loss_is_accepted(pair, boards):
    home, away = boards
    old = pair.owner
    old.postgres.wait_for("")
    # As when a failover manager gives up on the standby by itself.
    eventually(lambda: "regions release" in home.game.post(home.event("ann", 1)).text)
    old.run("regions", "release")
    eventually(lambda: pair.follower.always_says(standby=""))
    pair.cut()
    home.submit("lost", 99)

    assert "not the synchronous standby" in pair.follower.run("regions", "promote", status=1)
    assert pair.follower.postgres.ask("SELECT pg_is_in_recovery()") == [(True,)]
    pair.promote("--accept-loss")
    assert scores(away.current()) == [("ann", 10)]

    pair.reconnect()
    eventually(lambda: old.always_says(role="deposed"))
    home.submit("bob", 20)
    assert scores(away.current()) == [("bob", 20), ("ann", 10)]
    # It stays deposed with no word from the new owner.
    newest = "SELECT owner FROM regions_epoch ORDER BY number DESC LIMIT 1"
    eventually(lambda: old.postgres.ask(newest) == [(pair.owner.name,)])
    pair.cut()
    assert "does not own writes" in old.run("games", "create", "late", status=1)


def test_a_revoked_key_stops_working_in_a_region_that_is_cut_off(pair, boards):
    home, away = boards
    key = pair.owner.run("keys", "create", "game", "--role", "server").strip()
    eventually(lambda: not away.refusal(by=key))
    pair.cut()
    cut_at = time.monotonic()
    pair.owner.run("regions", "release")
    pair.owner.run("keys", "revoke", "game", key)
    eventually(lambda: home.refusal(by=key) == (401, "unauthenticated"))

    def is_refused():
        asked_at = time.monotonic()
        refusal = away.refusal(by=key)
        if not refusal and asked_at - cut_at > MAX_LAG_SECONDS:
            pytest.fail("The key outlived the bound.")
        return refusal

    assert eventually(is_refused, 2 * MAX_LAG_SECONDS) == UNAVAILABLE
    assert away.refusal(by=ANONYMOUS) == UNAVAILABLE
    assert pair.follower.get(f"/boards/game:{away.mode}").status_code == 503
    assert not pair.follower.is_ready()
    pair.reconnect()
    eventually(lambda: away.refusal(by=key) == (401, "unauthenticated"), 30)
    away.current()
