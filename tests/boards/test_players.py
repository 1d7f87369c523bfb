"""Names, countries and friend lists."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.client import ids, problem_of, scores
from tests.support.racing import at_once


def at(hour):
    return f"2024-10-31T{hour:02}:00:00Z"


def shown(game, player_id="ava", board="solo"):
    game.settle(board)
    entry = game.rank(player_id, board)["entry"]
    return entry["name"], entry["country"]


def in_country(game, country):
    board = f"solo:all-time:country-{country}"
    game.settle(board)
    return scores(game.top(board))


def test_names_come_back_unchanged(game):
    game.mode()
    names = ["李雷", "مريم", "🙂", "<b>x</b>", "=1+1", "🙂" * 64, '"\\', " e\u0301 ", "👩\u200d🚀"]
    for number, name in enumerate(names):
        assert game.player(f"put{number}", name=name)["name"] == name
    game.fill(
        [game.event(f"put{n}", 100 - n) for n in range(len(names))]
        + [game.event(f"sent{n}", -n, playerName=name) for n, name in enumerate(names)]
    )
    assert [entry["name"] for entry in game.top(limit=100)["entries"]] == names * 2


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("name", ["a\0b", "\ud800", "n" * 65, 5]),
        ("country", ["Germany", "D1", "\ud800"]),
        ("visibility", ["secret", None, "\ud800"]),
        ("nickname", ["Ava"]),
    ],
)
def test_bad_profile_is_refused_by_field(game, field, values):
    for value in values:
        refused = game.call("PUT", "players/ava", {field: value})
        assert problem_of(refused) == (400, "invalid_request", field), repr(value)
    assert problem_of(game.call("GET", "players/ava")) == (404, "not_found")


def test_fields_left_out_stay_as_they_are(game):
    assert game.player("ava")["visibility"] == "public"
    game.player("ava", name="Ava", country="DE", visibility="friends")
    game.player("ava", country="JP")
    assert game.player("ava") == {
        "playerId": "ava",
        "name": "Ava",
        "country": "JP",
        "visibility": "friends",
    }


def test_players_belong_to_their_game(game, new_game):
    game.mode()
    game.submit("ava", 1, playerName="Ours")
    new_game().player("ava", name="Theirs", country="JP")
    assert shown(game) == ("Ours", None)


@pytest.mark.parametrize("by", ["profile", "event"])
def test_rename_shows_on_every_live_board_and_moves_nobody(game, by):
    for mode in ("solo", "duo"):
        game.mode(mode, scopes=["eu"], countryBoards=True)
        fields = {"modeId": mode, "scopeId": "eu", "country": "DE"}
        tied = [game.event(each, 5, at(1), playerName=each, **fields) for each in ("ava", "ben")]
        game.fill(tied, mode)
    scopes = ("global", "eu", "country-DE")
    boards = [f"{mode}:all-time:{scope}" for mode in ("solo", "duo") for scope in scopes]
    for board in boards:
        game.settle(board)
    before = {board: game.top(board) for board in boards}
    if by == "profile":
        game.player("ava", name="zed")
    else:
        game.submit("ava", 0, playerName="zed")
    for board, old in before.items():
        game.settle(board)
        new, (ava, ben) = game.top(board), old["entries"]
        assert new["entries"] == [ava | {"name": "zed"}, ben]
        assert new["rankingVersion"] > old["rankingVersion"]


def test_older_event_does_not_undo_a_newer_description(game):
    game.mode()
    game.submit("ava", 1, at(2), playerName="Second", country="DE")
    game.submit("ava", 2, at(1), playerName="First", country="JP")
    assert shown(game) == ("Second", "DE")
    game.submit("ava", 0, at(3), playerName="Third")
    assert shown(game) == ("Third", "DE")
    game.player("ava", name="Chosen")
    game.submit("ava", 3, at(4), playerName="Fourth", country="BR")
    assert shown(game) == ("Chosen", "DE")


def test_newest_description_in_a_batch_wins(game):
    game.mode()
    game.fill([game.event("ava", 1, at(hour), playerName=f"at {hour}") for hour in (2, 3, 1)])
    assert shown(game) == ("at 3", None)


def test_duplicate_does_not_update_the_player(game):
    game.mode()
    event = game.event("ava", 1, playerName="Ava", country="DE")
    copy = event | {"playerName": "Other", "country": "JP"}
    game.batch([event, copy])
    game.show(copy)
    assert shown(game) == ("Ava", "DE")


def test_event_from_a_fast_clock_does_not_block_a_rename(game):
    game.mode()
    game.submit("ava", 1, datetime.now(UTC) + timedelta(minutes=4), playerName="Early")
    game.player("ava", name="Chosen")
    assert shown(game) == ("Chosen", None)


def test_global_standing_moves_with_the_players_country(game):
    game.mode(policy="cumulative", countryBoards=True)
    game.fill([game.event("ava", 5), game.event("ben", 7, country="JP")])
    assert in_country(game, "DE") == []
    game.player("ava", country="DE")
    assert in_country(game, "DE") == [("ava", 5)]
    game.submit("ava", 5, country="JP")
    assert (in_country(game, "DE"), in_country(game, "JP")) == ([], [("ava", 10), ("ben", 7)])
    game.player("ava", country=None)
    assert in_country(game, "JP") == [("ben", 7)]
    assert scores(game.top()) == [("ava", 10), ("ben", 7)]


def test_player_stays_in_their_country_once_the_season_has_ended(game):
    schedules = [{"every": "manual"}, {"every": "all-time"}]
    game.mode(schedules=schedules, countryBoards=True, lateWindowSeconds=300_000_000)
    game.put("modes/solo/seasons/S6", {"startsAt": at(0), "endsAt": at(5)})
    game.submit("ava", 5, at(1), country="DE")
    game.player("ava", country="JP")
    assert in_country(game, "JP") == [("ava", 5)]
    assert ids(game.top("solo:S6:country-DE")) == ["ava"]
    assert ids(game.top("solo:S6:country-JP")) == []


def test_country_boards_turned_on_later_show_earlier_standings(game):
    game.mode()
    game.submit("ava", 5, country="DE")
    assert problem_of(game.read("solo:all-time:country-DE", "top")) == (404, "board_not_found")
    game.mode(countryBoards=True)
    assert in_country(game, "DE") == [("ava", 5)]


def test_friend_list_is_replaced_and_may_name_future_players(game):
    game.mode()
    game.befriend("ava", "ben", "eli")
    game.befriend("ava", "eli", "eli", 7, "ava")
    game.fill([game.event(*each) for each in [("ben", 4), ("eli", 3), ("ava", 2), ("7", 1)]])
    assert ids(game.friends(playerId="ava")) == ["eli", "ava", "7"]
    assert ids(game.friends(playerId="eli")) == ["eli"]


def test_bad_friend_list_changes_nothing(game):
    game.befriend("ava", "ben")
    refused = game.call("PUT", "players/ava/friends", {"friendIds": ["eli", "a\nb"]})
    assert problem_of(refused) == (400, "invalid_request", "friendIds[1]")
    assert game.get("players/ava/friends") == {"friendIds": ["ben"]}


def test_racing_friend_lists_do_not_merge(game):
    lists = [[f"{letter}{n}" for n in range(10)] for letter in "abcd"]
    for _ in range(5):
        at_once(lambda friend_ids: game.befriend("ava", *friend_ids), lists)
        assert game.get("players/ava/friends")["friendIds"] in lists


def test_racing_changes_to_a_new_player_all_hold(game):
    changes = [{"name": "Ava"}, {"country": "DE"}, {"visibility": "private"}]
    for player_id in "abcde":
        at_once(lambda change, who=player_id: game.player(who, **change), changes)
        assert list(game.get(f"players/{player_id}").values())[1:] == ["Ava", "DE", "private"]
