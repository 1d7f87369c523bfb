"""A mode's display formats, in Python and in its JavaScript twin."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

import boards
from boards.pages import formats
from boards.ranking import scores
from boards.rules import validation
from tests.boards.pages.test_served import cells
from tests.clients.runtimes import node
from tests.support.client import problem_of

LAP = {"style": "time", "unit": "milliseconds"}
CASES = [
    ({}, "9223372036854775807", "9,223,372,036,854,775,807"),
    (LAP, "83456", "1:23.456"),
    (LAP, "7.5", "0:00.0075"),
    (LAP, "-9223372036854775808", "-2,562,047,788,015:12:55.808"),
    ({"style": "time", "unit": "seconds"}, "3683.40", "1:01:23.40"),
    ({"style": "duration", "unit": "seconds"}, "86401", "1d 0h 0m 1s"),
    ({"style": "duration", "unit": "milliseconds"}, "0", "0.000s"),
    ({"prefix": "$", "suffix": " won"}, "-1250.50", "-$1,250.50 won"),
    ({}, "0.000000001", "0.000000001"),
]


def rules_for(shown, number):
    display = {"score": shown, "tiebreaks": {"t": shown}}
    rules = {"decimals": len(number.partition(".")[2]), "tiebreaks": [{"name": "t"}]}
    return validation.revise({}, {"policy": "highest", "display": display} | rules)


def test_server_and_browser_write_the_same_exact_text():
    module = (Path(boards.__file__).parent / "static/boards/formats.js").read_text()
    with node() as evaluate:
        evaluate(module.replace("export ", "") + "; null")
        for shown, number, text in CASES:
            rules = rules_for(shown, number)
            units = int(number.replace(".", ""))
            entry = {"score": float(number), "tiebreaks": [units]}
            entry["scoreText"] = scores.text_if_unsafe(units, rules.decimals)
            entry["tiebreaksText"] = scores.texts_if_unsafe([units])
            sent, chosen = json.dumps(entry), json.dumps(formats.score_format(rules))
            in_python = [formats.score(Decimal(number), rules), *formats.tiebreaks([units], rules)]
            assert in_python[0] == text
            assert (
                evaluate(f"[score({sent}, {chosen}), tiebreak({sent}, 0, {chosen})]") == in_python
            )


def test_page_and_embed_use_the_formats(game, stranger):
    display = {"score": LAP, "tiebreaks": {"speed": {"suffix": " <km/h>"}}}
    game.mode(public=True, tiebreaks=[{"name": "speed"}], display=display)
    game.submit("ava", 83456, tiebreaks=[1200])
    page = stranger.get(f"/boards/{game.id}:solo").text
    assert "1:23.456" in cells(page, "score")
    assert "1,200 &lt;km/h&gt;" in page
    assert "1:23.456" in cells(stranger.get(f"/boards/{game.id}:solo?embed=1").text, "score")


@pytest.mark.parametrize(
    ("display", "field"),
    [
        ({"score": {"style": "time"}}, "display.score.unit"),
        ({"score": {"unit": "seconds"}}, "display.score.unit"),
        ({"score": {"prefix": "\0"}}, "display.score.prefix"),
        ({"tiebreaks": {"laps": {}}}, "display.tiebreaks"),
    ],
)
def test_format_that_cannot_be_shown_is_refused(game, display, field):
    refusal = game.call("PUT", "modes/solo", {"policy": "highest", "display": display})
    assert problem_of(refusal) == (400, "invalid_request", field)
