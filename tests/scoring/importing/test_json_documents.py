"""A list of objects is read wherever a document has it, and however it is laid out."""

import json

import pytest

from scoring.importing.reading.lines import MAX_LINE_CHARACTERS
from tests.scoring.importing.conftest import run_import
from tests.support.client import scores

DATED = "--achieved-at=2024-01-15"
ROWS = [
    {"playerId": "zoë", "score": 2**63 - 1, "metadata": {"laps": [{"ms": 1}]}},
    {"playerId": 76561198000000001, "score": 5},
]


def page(rows):
    return json.dumps({"code": 200, "data": {"Leaderboard": rows, "tags": ["a"]}})


def test_layouts_are_duplicates_of_json_lines(game, import_file):
    game.mode()
    assert import_file("\n".join(map(json.dumps, ROWS)), DATED).counts == (2, 0, 0)
    layouts = [
        json.dumps(ROWS),
        "\ufeff\r\n" + json.dumps(ROWS, indent=2, ensure_ascii=False).replace("\n", "\r\n"),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        json.dumps({"scores": ROWS}, indent=2),
        page(ROWS[:1]) + "\n" + page(ROWS[1:]),
        page(ROWS[:1]) + page(ROWS[1:]),
    ]
    assert [import_file(each, DATED).counts for each in layouts] == [(0, 2, 0)] * len(layouts)


@pytest.mark.parametrize("wrap", [json.dumps, page])
def test_one_long_line_is_read_and_its_bad_items_are_named(game, import_file, wrap):
    game.mode()
    rows = [{"playerId": f"p{n}", "score": n, "metadata": {"x": "y" * 900}} for n in range(99)]
    rows[90]["score"] = "lots"
    result = import_file(wrap([*rows, 7, {"playerId": "big", "score": [0] * 50_000}]), DATED)
    assert result.counts == (98, 0, 3)
    assert "line 1, item 91: score is 'lots'" in result.err
    assert "item 100: The item must be a JSON object" in result.err
    assert "item 101: The item is too large" in result.err


@pytest.mark.parametrize(
    "rest", ['{"playerId": "ben", "sco', '{"score": NaN}]', "[" * 9999, "9" * 5000], ids=len
)
def test_rows_before_a_break_are_kept(game, import_file, rest):
    game.mode()
    result = import_file('[\n{"player": {"id": "ava"}, "score": 1},\n' + rest, DATED)
    assert (result.counts, scores(game.top())) == ((1, 0, 1), [("ava", 1)])
    assert "line 3, item 2: The JSON is broken here" in result.err


def test_playfab_pages_keep_their_order(game, import_file):
    game.mode()
    entries = [
        {"PlayFabId": id, "DisplayName": id.title(), "StatValue": 9, "Position": place}
        | {"Profile": {"TitleId": "A1", "PlayerId": id}}
        for place, id in enumerate(["F0", "A1", "C2"])
    ]
    import_file(page(entries[2:]) + page(entries[:2]), DATED, "--ignore-other-columns")
    assert scores(game.top()) == [("F0", 9), ("A1", 9), ("C2", 9)]


def test_lone_surrogate_refuses_its_own_item(game, import_file):
    game.mode()
    players = ["a?", "a\ud800", "b\udc00", "c\ud800é", "d\\ud800", "e🙂", "f\ud800"]
    result = import_file(json.dumps([{"score": 1, "playerId": each} for each in players]), DATED)
    assert (result.counts, result.err.count("lone surrogate")) == ((3, 0, 4), 4)
    assert scores(game.top()) == [("a?", 1), ("d\\ud800", 1), ("e🙂", 1)]


def test_escapes_are_read_across_the_pieces_of_a_long_line(game, import_file):
    game.mode()
    rows = json.dumps([{"playerId": each, "score": 1} for each in ("🙂\\ud800", "\ud800")])
    paddings = (" " * (MAX_LINE_CHARACTERS - before_cut) for before_cut in range(12, 72))
    result = import_file("".join(f"[{each}{rows[1:]}\n" for each in paddings), DATED)
    assert result.counts == (1, 59, 60)
    assert scores(game.top()) == [("🙂\\ud800", 1)]


def test_key_that_ends_in_item_is_not_taken_for_the_list(game, import_file):
    game.mode()
    document = {"top_item": ROWS[1], "scores": ROWS}
    assert import_file(json.dumps(document), DATED).counts == (2, 0, 0)


def test_run_with_a_list_of_one_player_is_read(game, import_file):
    game.mode(policy="fastest", decimals=3)
    runs = [
        {"players": [{"id": each} for each in players], "times": {"primary": "PT1M7.020S"}}
        for players in (["ava"], ["ben", "cy"])
    ]
    document = {"data": {"runs": [{"place": 1, "run": run} for run in runs]}}
    (command,) = import_file(json.dumps(document), DATED).commands
    assert run_import(*command).counts == (1, 0, 1)
    assert [player for player, _ in scores(game.top())] == ["ava"]
