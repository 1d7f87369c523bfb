"""Files that are damaged at random. `scripts/fuzz` runs many more of them."""

import json
import os
import random
import re

import pytest

from tests.scoring.importing.test_nakama import BOARDS, dump, tied

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "4")) * 10
SEED = int(os.environ.get("FUZZ_SEED", "1"))

JUNK = [*"\"',;|\t\n\r\0\\{}[]:.+-= é\ufeff\u2028²٣", '""', '" "', '"x "', "\\N", "\\ud800", "NaN"]
JUNK += ["null", "true", "{}", "[]", "[null]", '{"a":[{}]}', "1e999999", "1E+9", "1e-9999", "0.5"]
JUNK += ["9" * 30, "9" * 5000, "[" * 2000, "x" * 70_000, "1:23.456", "99h", "PT", "sep=", "score"]
JUNK += ["playerId", "0001-01-01T00:00:00+23:59", "9999-12-31 23:59-23:00", "1 Jan 99999", "nan"]
JUNK += ["2024-01-15 10:00 +99:99", "Jan 1 2024 1e400", '="', "-0", "1,234", "1.234"]
ROWS = [
    {"rank": n + 1, "modeId": "solo", "playerId": f"p{n}", "name": "A b", "score": "1:02.5"}
    | {"lap": n, "country": "NOR", "date": "2024-01-15 10:00", "metadata": {"a": [1]}}
    for n in range(4)
]
CSV_ROW = '{0},solo,p{0},"A b",2.5,{0},NOR,15 Jan 2024 10:00,"{{""a"": 1}}"\n'
EXPORTED_ROW = '{0},{0},"p{0}",A,NO,2.50,1,2024-01-15T10:00:00.000000Z\n'
CSV_ROWS = "".join(map(CSV_ROW.format, range(1, 5)))
FILES = {
    "csv": (f"{','.join(ROWS[0])}\n{CSV_ROWS}", []),
    "export": (
        "rank,playerRef,playerId,name,country,score,tiebreak1,achievedAt\n"
        + "".join(map(EXPORTED_ROW.format, range(1, 5))),
        [],
    ),
    "no header": (CSV_ROWS, ["--no-header"]),
    "json lines": ("".join(f"{json.dumps(row)}\n" for row in ROWS), []),
    "json": (json.dumps({"data": {"rows": ROWS}}, indent=1), []),
    "nakama": (dump([*BOARDS, ("cup", 1, 0, "5 0 * * 1")], tied("cup")), ["--from=nakama"]),
}
_TOKEN = re.compile(r'"[^"\n]*"|[\w.:+-]+|.', re.DOTALL)


def damaged(text, chance, junk=JUNK):
    tokens = _TOKEN.findall(text)
    for _ in range(chance.choice([1, 1, 2, 4])):
        place, new = chance.randrange(len(tokens)), chance.choice(junk)
        old = tokens[place]
        tokens[place] = chance.choice([new, new, json.dumps(new), old + new, new + old, ""])
    return "".join(tokens)


@pytest.fixture(autouse=True)
def mode(game):
    game.mode(policy="latest", decimals=2, tiebreaks=[{"name": "lap"}])


@pytest.mark.parametrize("kind", FILES)
def test_no_damage_ends_in_a_traceback(import_file, kind):
    chance, (text, options) = random.Random(SEED), FILES[kind]
    for _ in range(EXAMPLES):
        more = chance.sample(["--round", "--ignore-other-columns", "--decimal=point"], 2)
        more += ["--dry-run"] * (chance.random() < 0.9)
        mode = chance.choice(["solo", None])
        result = import_file(damaged(text, chance), *options, *more, mode=mode)
        assert result.exit_code == 0 or re.search("line|Nothing was imported", result.err), result


@pytest.mark.parametrize("kind", ["csv", "export", "json lines"])
def test_damage_to_one_line_costs_no_other(import_file, kind):
    chance, lines = random.Random(SEED), FILES[kind][0].splitlines()
    # A heading would make the line a header, and a line break would make two lines of it.
    junk = [each for each in JUNK if each not in ("score", "playerId", "\n", "\r")]
    settled = ["--dry-run", "--decimal=point", "--date-order=dmy"]
    for _ in range(EXAMPLES):
        place = chance.randrange(1, len(lines))
        content = [*lines[:place], damaged(lines[place], chance, junk), *lines[place + 1 :]]
        result = import_file("\n".join(content), *settled)
        assert set(result.refusals) <= {place + 1}, result
        assert result.counts[0] >= 3, result
