"""An archived board reads as it did live, from PostgreSQL alone."""

import random
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
from django.db import DatabaseError, connection

from boards.models import Board, FormerCountry, Mode, Season
from boards.reads.sources import final_results
from foundation.stores import redis
from tests.moderation.calls import erase
from tests.support.client import ANONYMOUS, ids
from tests.support.clock import clock_at
from tests.support.commands import flowrank
from tests.support.moderating import decide, undo
from tests.support.seasons import SEASON, end_season, start_season
from tests.support.waiting import eventually

AWKWARD = ["B", "a", "a b", "ab", "é"]


def redis_keys(game):
    uid = Mode.objects.get(game__slug=game.id).uid
    return list(redis.client().scan_iter(f"fr:{{{uid}:*", count=10_000))


def every_read(game, players, by):
    answers = []
    for board in ("solo:S7", "solo:S7:eu", "solo:S7:country-DE", "solo:S7:country-JP"):
        forward = game.pages(board, limit=7, by=by)
        answers += forward
        answers += game.pages(board, first=forward[-1], follow="previousCursor", limit=5, by=by)
        answers.append(game.top(board, fromRank=9, by=by))
    for player in [*players, "nobody"]:
        answers.append(game.rank(player, "solo:S7", by=by))
        answers.append(game.around(player, "solo:S7", radius=2, by=by))
    answers.append(game.friends("solo:S7", playerId="a"))
    passing = ("asOf", "seasonState", "stale")
    return [{name: each[name] for name in each if name not in passing} for each in answers]


@pytest.mark.parametrize("seed", [1, 2])
def test_archived_board_answers_every_read_as_before(game, seed):
    rng = random.Random(seed)
    tiebreaks = [{"name": "time", "order": "asc"}]
    start_season(
        game, public=True, decimals=1, tiebreaks=tiebreaks, scopes=["eu"], countryBoards=True
    )
    players = AWKWARD + [f"p{number}" for number in range(20)]
    for player in players:
        visibility = rng.choice(["public", "public", "friends", "private"])
        game.player(
            player, name=player.upper(), country=rng.choice(["DE", "FR"]), visibility=visibility
        )
        game.befriend(player, *rng.sample(players, 8))
    events = [
        game.event(
            player,
            rng.choice(["-0.5", 0, "1.5"]),
            f"2026-11-0{rng.randint(1, 2)}T00:00:00Z",
            tiebreaks=[rng.randint(-1, 0)],
            scopeId=rng.choice(["eu", "global"]),
        )
        for player in players
    ]
    game.fill(events)
    viewer = [None, ANONYMOUS][seed % 2]
    live = every_read(game, players, viewer)
    end_season(game, until="archived")
    assert redis_keys(game) == []
    assert every_read(game, players, viewer) == live
    assert redis_keys(game) == []
    top = game.top("solo:S7")
    assert (top["seasonState"], top["stale"]) == ("archived", False)


def test_full_tie_keeps_its_order_in_the_archive(game):
    start_season(game)
    game.fill([game.event(player, 1, "2026-11-01T00:00:00Z") for player in AWKWARD[::-1]])
    end_season(game, until="archived")
    assert [ids(page)[0] for page in game.pages("solo:S7", limit=1)] == AWKWARD


@pytest.mark.parametrize("state", ["finalized", "archived"])
def test_final_board_follows_names_and_visibility_but_not_countries(game, state):
    start_season(game, public=True, countryBoards=True)
    game.submit("ava", 2, playerName="Ava", country="DE")
    game.submit("ben", 1)
    end_season(game, until=state)
    before, checksum = game.top("solo:S7"), game.get(f"{SEASON}/results")["checksum"]
    game.player("ava", name="Ava II", country="FR", visibility="private")
    eventually(lambda: game.top("solo:S7")["rankingVersion"] > before["rankingVersion"])
    entry = game.top("solo:S7")["entries"][0]
    assert (entry["name"], entry["country"]) == ("Ava II", "DE")
    assert ids(game.top("solo:S7:country-DE")) == ["ava"]
    assert ids(game.top("solo:S7", by=ANONYMOUS)) == [None, "ben"]
    results = game.get(f"{SEASON}/results", by=ANONYMOUS)
    assert (ids(results), results["checksum"]) == ([None, "ben"], checksum)
    assert (redis_keys(game) == []) is (state == "archived")


@pytest.mark.long
def test_200_archived_seasons_are_readable_and_use_no_redis(game):
    start = datetime(2025, 1, 1, tzinfo=UTC)
    days = [start + timedelta(days=number) for number in range(200)]
    with clock_at(days[-1].isoformat()):
        game.mode(schedules=[{"every": "day"}], lateWindowSeconds=300 * 86400)
        game.fill([game.event(f"winner of {day:%F}", 1, day) for day in days])
        with clock_at((days[-1] + timedelta(days=1)).isoformat()):
            game.put(
                "modes/solo",
                dict.fromkeys(
                    ["lateWindowSeconds", "reviewWindowSeconds", "archiveAfterSeconds"], 0
                ),
            )
            done = Season.objects.filter(
                mode__game__slug=game.id, state="archived", next_step_at=None
            )
            eventually(lambda: done.count() == 200, seconds=90)
    for day in days:
        assert ids(game.top(f"solo:{day:%F}")) == [f"winner of {day:%F}"]
    assert redis_keys(game) == []


@pytest.mark.parametrize(
    "table", ["boards_finalentry", "boards_finalboard", "boards_finalaward", "boards_revision"]
)
def test_postgresql_refuses_to_change_final_results(game, table):
    start_season(game, [{"id": "gold", "toRank": 1}])
    game.submit("ava", 1)
    end_season(game)
    board = Board.objects.get(season__mode__game__slug=game.id)
    column, value = (
        ("season_id", board.season_id) if "revision" in table else ("board_id", board.id)
    )
    for statement in (
        f"UPDATE {table} SET {column} = 0 WHERE {column} = {value}",
        f"DELETE FROM {table} WHERE {column} = {value}",
        f"TRUNCATE {table}",
    ):
        with pytest.raises(DatabaseError, match="append-only"), connection.cursor() as cursor:
            cursor.execute(statement)


def test_player_who_is_unbanned_after_the_end_returns_to_the_country_they_were_in(game):
    start_season(game, countryBoards=True)
    game.submit("ava", 2, country="JP")
    ban = decide(game, "ban", playerId="ava")
    game.player("ava", country="DE")
    end_season(game, until="review")
    for country in ("FR", "IT"):
        game.player("ava", country=country)
    undo(game, ban)
    game.settle("solo:S7")
    shown = {each: ids(game.top(f"solo:S7:country-{each}")) for each in ("JP", "DE", "FR", "IT")}
    assert shown == {"JP": [], "DE": ["ava"], "FR": [], "IT": []}
    assert flowrank("verify", f"{game.id}:solo:S7")[0] == 0
    erase(game, "ava")
    eventually(lambda: not FormerCountry.objects.filter(player__game__slug=game.id).exists())


def test_searches_of_an_archived_board_share_their_first_steps(game):
    start_season(game)
    game.fill([game.event(f"p{score}", score) for score in range(1, 201)])
    end_season(game, until="archived")

    def rank_and_steps(score):
        with mock.patch.object(final_results, "sql", wraps=final_results.sql) as sql:
            rank = game.read("solo:S7", "rank-for", score=score).json()["rank"]
        return rank, [call.args[0] for call in sql.call_args_list].count("at_places")

    assert [rank_and_steps(score) for score in (50, 150, 149)] == [(152, 2), (52, 1), (53, 0)]
    version = game.top("solo:S7")["rankingVersion"]
    erase(game, "p150")
    eventually(lambda: game.top("solo:S7")["rankingVersion"] > version)
    assert rank_and_steps(150) == (52, 2)
