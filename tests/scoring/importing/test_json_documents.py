"""A list of objects is read wherever a document has it, and however it is laid out."""

import json

import pytest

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
