"""A player who is not public keeps their rank, and nothing gives them away."""

import base64
import itertools

import pytest

from tests.support.client import ANONYMOUS, ids

HIDDEN = "hidden-one"


@pytest.fixture(params=["friends", "private"])
def board(game, request):
    game.mode(public=True)
    game.player(HIDDEN, name="Secret Name", country="IS", visibility=request.param)
    game.befriend(HIDDEN, "ava")
    game.fill([game.event(*each) for each in [("ava", 3), (HIDDEN, 2), ("eli", 1)]])
    return game


def test_others_see_the_rank_and_score_but_not_who(board):
    entry = board.rank(HIDDEN)["entry"]
    masked = entry | {"playerId": None, "name": None, "country": None}
    for by in (ANONYMOUS, board.token("ava"), board.token("eli")):
        assert board.top(by=by)["entries"][1] == masked
        assert board.around("eli", by=by)["entries"][1] == masked
        assert board.rank("eli", by=by)["entry"]["rank"] == 3


def test_keys_and_the_player_see_who(board):
    for by in (*board.keys.values(), board.token(HIDDEN)):
        assert board.top(by=by)["entries"][1]["name"] == "Secret Name"
        assert board.rank(HIDDEN, by=by)["entry"]["country"] == "IS"
        assert ids(board.around(HIDDEN, by=by)) == ["ava", HIDDEN, "eli"]


def test_look_up_by_id_answers_as_for_an_unranked_player(board):
    for by, read in itertools.product((ANONYMOUS, board.token("ava")), (board.rank, board.around)):
        times = {"asOf": None, "stale": None}
        assert read(HIDDEN, by=by) | times == read("nobody", by=by) | times


def test_cached_page_never_crosses_between_viewers(board):
    board.player("eli", visibility="private")
    board.settle()
    viewers = [
        (board.keys["server"], ["ava", HIDDEN, "eli"]),
        (board.token(HIDDEN), ["ava", HIDDEN, None]),
        (board.token("eli"), ["ava", None, "eli"]),
        (ANONYMOUS, ["ava", None, None]),
    ]
    for limit, order in enumerate(itertools.permutations(viewers, 2), start=3):
        for by, expected in order:
            assert ids(board.top(by=by, limit=limit)) == expected


def test_etag_of_one_viewer_does_not_validate_for_another(board):
    for seeing in (board.keys["server"], board.token(HIDDEN)):
        for holder, asker in itertools.permutations([seeing, ANONYMOUS]):
            held = board.read("solo", "top", by=holder)
            assert ("private" in held.headers["cache-control"]) == (holder is seeing)
            asked = board.read(
                "solo", "top", by=asker, headers={"If-None-Match": held.headers["etag"]}
            )
            assert asked.status_code == 200


def test_cursors_pass_a_hidden_player_without_naming_them(board):
    pages = board.pages(by=ANONYMOUS, limit=1)
    assert [ids(page) for page in pages] == [["ava"], [None], ["eli"]]
    back = board.pages(first=pages[-1], follow="previousCursor", by=ANONYMOUS, limit=1)
    assert [ids(page) for page in back] == [["eli"], [None], ["ava"]]
    for cursor in (pages[1]["nextCursor"], pages[1]["previousCursor"]):
        assert HIDDEN.encode() not in cursor.encode() + base64.urlsafe_b64decode(cursor + "==")


def test_cursor_does_not_tell_the_length_of_a_hidden_id(game):
    game.mode(public=True)
    for score, player_id in enumerate(["last", "x", "x" * 128]):
        game.player(player_id, visibility="private")
        game.submit(player_id, score)
    first, second, _ = game.pages(by=ANONYMOUS, limit=1)
    assert len(first["nextCursor"]) == len(second["nextCursor"])


def test_change_of_visibility_reaches_every_board_and_raises_its_version(game):
    game.mode(public=True, scopes=["eu"], countryBoards=True)
    game.submit("ava", 1, scopeId="eu", country="DE")
    boards = [f"solo:all-time:{scope}" for scope in ("global", "eu", "country-DE")]
    before = [game.top(each, by=ANONYMOUS) for each in boards]
    for visibility, shown in [("private", None), ("public", "ava")]:
        game.player("ava", visibility=visibility)
        for each in boards:
            game.settle(each)
        after = [game.top(each, by=ANONYMOUS) for each in boards]
        for old, new in zip(before, after, strict=True):
            assert ids(new) == [shown]
            assert new["rankingVersion"] > old["rankingVersion"]
        before = after


def test_friends_board_shows_a_guarded_player_only_to_those_they_list(game):
    game.mode()
    friends = {
        "private": ("private", ["me"]),
        "lists-me": ("friends", ["me"]),
        "lists-another": ("friends", ["public"]),
        "public": ("public", []),
        "me": ("private", ["private", "lists-me", "lists-another", "public"]),
    }
    for player_id, (visibility, listed) in friends.items():
        game.player(player_id, visibility=visibility)
        game.befriend(player_id, *listed)
    game.fill([game.event(player_id, -place) for place, player_id in enumerate(friends)])
    token = game.token("me")
    answer = game.friends(by=token)
    assert [(each["rank"], each["boardRank"], each["playerId"]) for each in answer["entries"]] == [
        (1, 2, "lists-me"),
        (2, 4, "public"),
        (3, 5, "me"),
    ]
    assert answer["me"] == answer["entries"][2]
    game.befriend("lists-me")
    assert ids(game.friends(by=token)) == ["public", "me"]
