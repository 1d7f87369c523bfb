"""`flowrank verify` and `flowrank rebuild`, on sound boards and on boards altered by hand."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from django.db.models import F

from boards.models import AuditEntry, Player, Standing
from foundation.stores import redis
from scoring import tasks
from scoring.indexing import snapshots
from scoring.verifying import standings as walking
from tests.scoring.verifying.tampering import (
    boards,
    drift_of,
    every_standing,
    forge_entry,
    from_index,
    layout_of,
    member_of,
    meta_key,
    past_the_triggers,
    set_score,
    standings,
    swap_member,
    to_the_top,
)
from tests.support import stores
from tests.support.client import body_of, ids, scores
from tests.support.commands import flowrank
from tests.support.moderating import decide
from tests.support.seasons import end_season, start_season, transition
from tests.support.waiting import eventually


def verify(game, *options, board="solo"):
    return flowrank("verify", f"{game.id}:{board}", *options)


def add_standing(game, player_id):
    row = standings(game, "p01", "global").values().get()
    row["player_id"] = Player.objects.get(game__slug=game.id, external_id=player_id).id
    row["member"] = bytes(row["member"]).replace(b"p01", player_id.encode())
    Standing.objects.create(**row)


def in_bucket(game, player_id):
    return layout_of(game).bucket_key(player_id.encode()), player_id


REDIS = redis.client
# What is done, and what must then be said.
INDEX_DAMAGE = [
    (lambda game: forge_entry(game, "p07"), "differ from their standings: 1 ('p07')"),
    (lambda game: swap_member(game, "p07", lambda old: old + b"!"), "standings: 1 ('p07')"),
    (
        lambda game: REDIS().zrem(layout_of(game).members_key, member_of(game, "p07")),
        "missing from the index: 1 ('p07')",
    ),
    (
        lambda game: REDIS().zadd(layout_of(game).members_key, {b"\1" * 16 + b"x\x1b\xff\0p  ": 0}),
        r"with no standing: 1 ('x\x1b�')",
    ),
    (lambda game: REDIS().zadd(layout_of(game).members_key, {b"\xff": 0}), "with no standing: 1"),
    (
        lambda game: REDIS().zadd(layout_of(game).members_key, {member_of(game, "p07"): 5}),
        "out of order",
    ),
    (lambda game: REDIS().hdel(*in_bucket(game, "p07")), "lead to their entry: 1 ('p07')"),
    (lambda game: REDIS().hset(*in_bucket(game, "ghost"), "k" * 16), "entry: 1 ('ghost')"),
    (lambda game: REDIS().set(*in_bucket(game, "p07")), "buckets that are lost or damaged: 1"),
    (lambda game: REDIS().hset(meta_key(game), "count", 63), "the index's count: 3"),
    (lambda game: REDIS().hincrby(meta_key(game), "version", 5), "at another version: 60"),
    (lambda game: REDIS().delete(meta_key(game)), "is lost"),
]

STANDING_DAMAGE = [
    (
        lambda game: set_score(standings(game, "p07"), 9999),
        "global: standings with the wrong score, time or player: 1 ('p07')",
    ),
    (
        lambda game: standings(game, "p07").update(member=to_the_top(member_of(game, "p07"))),
        "wrong score, time or player: 1 ('p07')",
    ),
    (lambda game: standings(game, "p07").update(member=b"junk"), "or player: 1 ('p07')"),
    (lambda game: standings(game, "p07").delete(), "global: standings missing: 1 ('p07')"),
    (
        lambda game: standings(game, "p06", "country-DE").delete(),
        "country-DE: standings missing: 1 ('p06')",
    ),
    (lambda game: add_standing(game, "idle"), "should not be there: 1 ('idle')"),
    (lambda game: add_standing(game, "p58"), "should not be there: 1 ('p58')"),
    (
        lambda game: boards(game).filter(scope="eu").update(player_count=F("player_count") + 2),
        "eu: players too many or too few in the board's count: 2",
    ),
]


def check_found_and_repaired(game, damage, expected):
    before, rows = from_index(game), every_standing(game)
    damage(game)
    status, output = verify(game)
    assert (status, expected in output) == (1, True), output
    status, output = verify(game, "--repair")
    assert (status, "Repaired the drift" in output) == (0, True), output
    assert verify(game) == (0, "No drift in 1 season.\n"), expected
    assert every_standing(game) == rows
    assert all(is_repaired for *_, is_repaired in drift_of(game))
    assert from_index(game)["entries"] == before["entries"]
    return before["rankingVersion"]


def test_each_change_to_the_index_is_named_and_repaired_at_a_new_version(unattended):
    for damage, expected in INDEX_DAMAGE:
        version = check_found_and_repaired(unattended, damage, expected)
        assert from_index(unattended)["rankingVersion"] > version
    assert drift_of(unattended) == [("global", "index", True)] * len(INDEX_DAMAGE)


def test_each_change_to_the_standings_is_named_and_repaired(unattended):
    unattended.player("idle")
    decide(unattended, "ban", playerId="p58")
    unattended.settle()
    for damage, expected in STANDING_DAMAGE:
        check_found_and_repaired(unattended, damage, expected)


def test_work_that_is_still_owed_is_no_drift_and_hides_none(played, workers):
    with workers.paused():
        played.batch([played.event("p07", 5), played.event("newcomer", 5)])
        played.player("p08", name="Renamed", country="FR")
        played.player("p09", country=None)
        decide(played, "ban", playerId="p10")
        assert verify(played)[0] == 0
        set_score(standings(played, "p08", "global"), 1)
        assert "'p08'" in verify(played)[1]


def test_no_false_alarm_while_scores_decisions_renames_and_rebuilds_go_on(played):
    done = threading.Event()

    def keep_scoring():
        chance = random.Random(1)
        while not done.is_set():
            played.batch([played.event(f"p{chance.randrange(20, 200):02}", 1) for _ in range(20)])
            country = chance.choice(["DE", "FR", None])
            played.player(
                f"p{chance.randrange(20, 60)}", name=str(chance.random()), country=country
            )

    def moderate():
        try:
            for number in range(4):
                decide(played, "ban", playerId=f"p2{number}")
                decide(played, "invalidate", eventId=f"e{number + 1}")
                body_of(played.call("DELETE", f"players/p1{number}"), 200, 202)
                decide(played, "unban", playerId=f"p2{number}")
                if number == 2:
                    assert flowrank("rebuild", f"{played.id}:solo", "--from-events")[0] == 0
        finally:
            done.set()

    with ThreadPoolExecutor(2) as pool:
        running = [pool.submit(keep_scoring), pool.submit(moderate)]
        outputs = [verify(played)]
        while not done.is_set():
            outputs.append(verify(played))
    for each in running:
        each.result()
    assert set(outputs) == {(0, "No drift in 1 season.\n")}
    assert drift_of(played) == []


def test_rebuild_gives_a_new_index_and_version_and_is_audited(played):
    before, old = from_index(played), layout_of(played)
    assert flowrank("rebuild", f"{played.id}:solo:current:global") == (0, "Rebuilt 1 board.\n")
    after = from_index(played)
    assert after["entries"] == before["entries"]
    assert after["rankingVersion"] > before["rankingVersion"]
    assert not redis.client().exists(old.members_key)
    entry = AuditEntry.objects.get(game__slug=played.id, action="board.rebuild")
    assert (entry.actor, entry.target) == ("command line", "solo:all-time:global")
    played.submit("newcomer", 10_000)
    assert ids(from_index(played))[0] == "newcomer"


def test_emptied_standings_are_rebuilt_from_the_events_while_scores_go_on(unattended):
    game = unattended
    decide(game, "invalidate", eventId="e60")
    rows = every_standing(game)
    standings(game).delete()
    status, output = flowrank("rebuild", f"{game.id}:solo")
    assert (status, "Rebuild it from events" in output) == (1, True)
    assert len(from_index(game)["entries"]) == 60
    # In several batches, from rows that PostgreSQL sets aside, as for a large board.
    with (
        mock.patch.multiple(snapshots, MANY_ROWS=10, ROWS_PER_FETCH=25),
        mock.patch.object(walking, "PLAYERS_PER_BATCH", 50),
    ):
        status, output = flowrank("rebuild", f"{game.id}:solo", "--from-events")
    assert (status, output.splitlines()[-1]) == (0, "Rebuilt 3 boards.")
    assert every_standing(game) == rows
    entry = AuditEntry.objects.get(
        game__slug=game.id, action="board.recount", target="solo:all-time:eu"
    )
    assert entry.details["drift"]["standing"] >= 30

    standings(game).delete()
    late = game.event("p00", 1000)
    game.batch([late])
    eventually(lambda: game.get(f"events/{late['eventId']}")["status"] == "applied")
    assert flowrank("rebuild", f"{game.id}:solo", "--from-events")[0] == 0
    answer = from_index(game)
    assert (scores(answer)[0], answer["playerCount"]) == (("p00", 1101), 60)


@pytest.fixture
def season(game):
    start_season(game, countryBoards=True)
    game.fill([game.event(f"p{number}", number, country="DE") for number in range(1, 7)])
    return game


def test_final_season_keeps_what_later_decisions_passed_by(season, workers):
    end_season(season)
    decide(season, "invalidate", eventId="e6")
    decide(season, "ban", playerId="p5")
    season.player("p4", name="Renamed", country="FR")
    season.settle("solo:S7")
    eventually(lambda: season.rank("p4", "solo:S7")["entry"]["name"] == "Renamed")
    rows = every_standing(season)
    assert verify(season, board="solo:S7")[0] == 0
    with workers.paused():
        standings(season).delete()
        assert flowrank("rebuild", f"{season.id}:solo:S7", "--from-events")[0] == 0
    assert every_standing(season) == rows
    assert ids(from_index(season, "solo:S7:country-DE"))[:3] == ["p6", "p5", "p4"]

    decide(season, "invalidate", eventId="e1", correctFinal=True)
    assert verify(season, board="solo:S7")[0] == 0
    eventually(lambda: body_of(transition(season, "archived")))
    body_of(season.call("DELETE", "players/p2"), 200, 202)
    season.player("p3", name="Too late")
    eventually(lambda: verify(season, board="solo:S7") == (0, "No drift in 1 season.\n"))
    assert {kind for _, kind, _ in drift_of(season)} == {"standing"}
    assert all(is_repaired for *_, is_repaired in drift_of(season))


def test_ended_season_keeps_its_country_boards_and_is_not_finalized_with_drift(season, workers):
    end_season(season, until="review")
    season.player("p4", country="FR")
    season.settle("solo:S7")
    assert verify(season, board="solo:S7")[0] == 0
    with workers.paused(tasks.keep_up):
        standings(season, "p4", "country-DE").delete()
        assert "country-DE: standings missing: 1 ('p4')" in verify(season, board="solo:S7")[1]
        assert "being repaired" in transition(season, "finalized").json()["detail"]
    end_season(season)
    assert "p4" in ids(season.top("solo:S7:country-DE"))


def test_altered_results_are_reported_and_never_copied_into_the_standings(season):
    end_season(season)
    rows, board = every_standing(season), boards(season).get(scope="global")
    alter = "UPDATE boards_finalentry SET columns = %s WHERE board_id = %s AND place = 1"
    past_the_triggers(alter, [99], board.id)
    status, output = verify(season, "--repair", board="solo:S7")
    assert (status, "fail their checksum: 1" in output) == (1, True)
    assert flowrank("rebuild", f"{season.id}:solo:S7", "--from-events")[0] == 1
    assert every_standing(season) == rows
    assert ("global", "results", False) in drift_of(season)
    past_the_triggers(alter, [6], board.id)
    assert verify(season, "--repair", board="solo:S7")[0] == 0
    assert all(is_repaired for *_, is_repaired in drift_of(season))


@pytest.mark.parametrize("command", ["verify", "rebuild"])
def test_unknown_board_is_refused_by_name_and_is_not_drift(game, command):
    assert flowrank(command, f"{game.id}:nope") == (2, f"The game {game.id} has no mode nope.")


def test_mode_named_without_a_scope_has_every_scope_checked(unattended):
    [members] = [key for key in stores.index_keys(unattended, scope="eu") if key.endswith(b":z")]
    REDIS().zadd(members, {b"\xff": 0})
    assert verify(unattended, board="solo:all-time:global")[0] == 0
    status, said = verify(unattended, "--repair")
    assert status == 0
    assert "solo:all-time:eu: " in said
    assert REDIS().zscore(members, b"\xff") is None
