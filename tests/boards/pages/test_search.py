"""Finding a player by name."""

import re
from html import unescape

import pytest
from django.db import OperationalError, connection, transaction

from boards.models import Game
from boards.pages import search
from tests.support.seasons import end_season, start_season


def play(game, named, **fields):
    """The first is ranked first."""
    game.fill(
        [
            game.event(player, 100 - place, playerName=name, **fields)
            for place, (player, name) in enumerate(named.items())
        ]
    )


@pytest.fixture
def find(game, stranger):
    def find(text, board="solo"):
        """Whom the page follows, and whom else it offers."""
        html = stranger.get(f"/boards/{game.id}:{board}", params={"q": text}).text
        assert 'id="find"' in html
        offered = html.partition('class="leads matches"')[2].partition("</ul>")[0]
        followed = re.search(r'data-player="([^"]*)"', html)
        return followed and unescape(followed[1]), re.findall(r"player=(\w+)", offered)

    return find


def test_start_of_a_name_or_a_whole_id_finds_those_on_this_board(game, find):
    game.mode(public=True)
    game.mode("secret")
    play(game, {"p1": "Avalanche", "p2": "AVA", "p3": "Ben", "Ben": "Émile", "p5": "100%_"})
    play(game, {"elsewhere": "Ava Two"}, modeId="secret")

    assert find(" ava ") == (None, ["p2", "p1"])
    assert find("aval") == find("p1 ") == ("p1", [])
    assert find("Ben") == ("Ben", ["p3"])
    assert find("Émi") == ("Ben", [])
    assert find("100%") == ("p5", [])
    assert find("%") == find("lanche") == find("a\0") == find("x" * 500) == (None, [])


@pytest.mark.parametrize("names_read", [1, 1000])
def test_hidden_player_is_answered_like_nobody(game, stranger, monkeypatch, names_read):
    monkeypatch.setattr(search, "MAX_NAMES_READ", names_read)
    game.mode(public=True)
    game.player("shy1", visibility="private")
    game.player("shy2", visibility="friends")
    play(game, {"shy1": "Quiet One", "shy2": "Quiet Two"})

    pages = {
        re.sub(r'data-now="[^"]+"|minute>[^<]+', "", answer.text).replace(text, "")
        for text in ("Quiet", "shy1", "shy2", "nobody-at-all")
        for answer in [stranger.get(f"/boards/{game.id}:solo", params={"q": text})]
    }

    assert len(pages) == 1


def test_common_name_is_found_on_a_small_board_and_while_postgres_is_away(game, find, monkeypatch):
    monkeypatch.setattr(search, "MAX_NAMES_READ", 3)
    game.mode(public=True, countryBoards=True)
    play(game, {f"p{number}": f"Alex {number}" for number in range(5)})
    play(game, {"last": "Alex Z"}, country="IS")

    assert find("alex", "solo:current:country-IS") == ("last", [])

    def away(*_):
        raise OperationalError

    monkeypatch.setattr(search, "_ids_named", away)
    assert find("alex z") == find("last") == ("last", [])


def test_teams_and_archived_seasons_are_searched_too(game, find):
    start_season(game, public=True, teams={})
    game.put("teams/red", {"name": "Foxes"})
    play(game, {"red": "Fox", "p2": "Owl"}, teamId="red", achievedAt="2026-10-02T00:00:00Z")

    assert find("foxe", "solo:S7:teams") == ("red", [])
    assert find("foxe", "solo:S7") == (None, [])
    end_season(game, "archived")
    assert find("ow", "solo:S7") == ("p2", [])


def test_search_reads_no_more_players_than_its_bound(game):
    game_id = Game.objects.get(slug=game.id).id
    rows_read = """SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
                   WHERE relname = 'boards_player'"""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(
            """INSERT INTO boards_player (game_id, external_id, name)
               SELECT %s, n, 'Alex ' || n FROM generate_series(1, 10000) AS n""",
            [game_id],
        )
        (before,) = cursor.execute(rows_read).fetchone()
        found = search._ids_named(game_id, "player", "alex")
        (after,) = cursor.execute(rows_read).fetchone()
        transaction.set_rollback(True)

    assert len(found) == search.MAX_NAMES_READ
    assert len(found) <= after - before < len(found) + 10
