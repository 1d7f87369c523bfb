"""Files as other programs save them read as clean ones do, unless they are ambiguous."""

import re
from decimal import Decimal

import pytest

from scoring.models import Event
from tests.support.client import scores

HEADER = "playerId,playerName,score,achievedAt"
ROWS = ["ava,Zoë,1234.5,2024-01-15T10:00:00Z", "ben,Ben,7,2024-02-01T00:00:00Z"]
CLEAN = "\n".join([HEADER, *ROWS, ""])

SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1234.5", "1.234,50"),
    "sep line": "sep=~\n" + CLEAN.replace(",", "~"),
    "other headings": CLEAN.replace(HEADER, "Player ID,name,SCORE,achieved_at"),
    "title rows": 'Top scores, by player\n"Season 7";;\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "padding": CLEAN.replace(",", " , ").replace("Zoë", '"Zoë"'),
    "empty columns": "," + CLEAN.replace("\n", ",,\n,"),
    "repeated header": "\n".join([HEADER, ROWS[0], "\ufeff" + HEADER, ROWS[1]]),
    "grouped digits": CLEAN.replace("1234.5", '"1,234.50"'),
    "text formula": CLEAN.replace("ava", '="ava"'),
    "nulls": f"{HEADER},teamId\n{ROWS[0]},NULL\n{ROWS[1]},\\N",
    "line break in a cell": CLEAN.replace("Zoë", '"Zoë\n"'),
}
TIMES = [
    "2024-01-15 10:00:00+00",
    "2024-01-15 10:00:00 UTC",
    "2024-01-15T12:00:00+0200",
    "2024/1/15 10:00",
    "15.01.2024 10:00",
    "15/01/24 10:00",
    "1/15/2024 10:00:00 AM",
    "15-Jan-2024 10:00",
    "January 15, 2024 12:00 PM GMT+2",
    "Mon, 15 Jan 2024 10:00:00 GMT",
    "20240115T100000Z",
    "202401151000",
    "20240115100000",
    "1705312800",
    "1705312800000",
    "45306.4166666667",
]


def times_stored(game):
    events = Event.objects.filter(mode__game__slug=game.id).order_by("id")
    return [f"{event.achieved_at:%Y-%m-%d %H:%M}" for event in events]


def dated(*times):
    return "playerId;score;achievedAt\n" + "".join(f"p{n};1;{at}\n" for n, at in enumerate(times))


def test_saved_forms_are_duplicates_of_the_clean_file(game, import_file):
    game.mode(policy="cumulative", decimals=1)
    assert import_file(CLEAN).counts == (2, 0, 0)
    counts = {form: import_file(content).counts for form, content in SAVED.items()}
    assert counts == dict.fromkeys(SAVED, (0, 2, 0))
    assert scores(game.top()) == [("ava", Decimal("1234.5")), ("ben", 7)]


def test_spellings_of_a_time_mean_the_same(game, import_file):
    game.mode()
    result = import_file(dated(*TIMES))
    assert times_stored(game) == ["2024-01-15 10:00"] * len(TIMES)
    assert "Times without a zone are read as UTC" in result.err


def test_partial_and_doubtful_times_are_not_guessed(game, import_file):
    game.mode()
    times = ["Jan 2024", "15 Jan", "10:00", "2024", "2024-01-15 10:00 CST", "13/13/2024", "now"]
    assert import_file(dated(*times)).counts == (0, 0, len(times))


def test_later_rows_settle_the_date_order(game, import_file):
    game.mode()
    import_file(dated("01/02/2024", "02/13/2024", "02/14/2024"))
    assert times_stored(game) == ["2024-01-02 00:00", "2024-02-13 00:00", "2024-02-14 00:00"]


@pytest.mark.parametrize(
    ("doubted", "slips"),
    [(1, ["13/03/2024"]), (1, ["13/03/2024"] * 2), (41, ["13/03/2024", "14/03/2024"])],
)
def test_mistyped_dates_do_not_settle_the_order(game, import_file, doubted, slips):
    game.mode()
    assert "Pass --date-order" in import_file(dated(*["01/02/2024"] * doubted, *slips)).err
    assert times_stored(game) == []


@pytest.mark.parametrize("others", [[], ["13/01/2024", "01/13/2024"]])
def test_unsettled_date_order_needs_the_option(game, import_file, others):
    game.mode()
    content = dated("2024-03-03", "01/02/2024", *others)
    message = import_file(content).err
    assert "Line 3: achievedAt is '01/02/2024'" in message
    assert "--date-order dmy for 2024-02-01" in message
    assert times_stored(game) == []
    result = import_file(content, "--date-order", "dmy")
    assert times_stored(game)[1] == "2024-02-01 00:00"
    assert list(result.refusals) == ([5] if others else [])


def test_time_without_a_zone_needs_the_option_where_the_mode_has_its_own(game, import_file):
    game.mode(timeZone="Europe/Berlin")
    content = dated("2024-07-01 12:00", "2024-10-27 02:30", "2024-03-31 02:30")
    assert "Line 2: achievedAt is '2024-07-01 12:00', which has no" in import_file(content).err
    refusals = import_file(content, "--time-zone", "Europe/Berlin").refusals
    assert times_stored(game) == ["2024-07-01 10:00"]
    assert "showed twice" in refusals[3]
    assert "showed never" in refusals[4]


@pytest.mark.parametrize(
    ("written", "options", "score"),
    [
        (["1,200"], ["--decimal", "point"], 1200),
        (["1,200"], ["--decimal", ","], Decimal("1.2")),
        (["1,200", "1,000,000", "0.5"], [], 1200),
        (["1.200", "0,5", "1,5"], [], 1200),
        (["1\u00a0200"], [], 1200),
        (["\u22121200"], [], -1200),
    ],
)
def test_option_or_other_rows_settle_the_decimal_mark(game, import_file, written, options, score):
    game.mode(decimals=1)
    content = "playerId;score\n" + "".join(f"p{n};{each}\n" for n, each in enumerate(written))
    import_file(content, "--achieved-at", "2024-01-15", *options)
    assert game.rank("p0")["entry"]["score"] == score


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1234.5", '"1,234"'), "Line 2: score is '1,234'.*--decimal point for 1234"),
        (CLEAN.replace("1234.5", "1.000"), "Line 2: score is '1.000'.*--decimal comma for 1000"),
        (CLEAN.replace("playerName", "Level"), "Line 1: .*'Level'.*--ignore-other-columns"),
        (CLEAN.replace("playerName", "points"), "'points' and 'score' both stand for score"),
        (CLEAN.replace("playerId", "id"), "Line 1: There is no playerId.*--column"),
        (CLEAN.encode("cp1252"), "Line 2 is not utf-8 text.*--encoding"),
        (CLEAN.encode("utf-16"), "Line 1 is not utf-8 text.*--encoding"),
        ("\n".join(ROWS), "No header was found"),
        (b"PK\x03\x04\xff", "workbook or an archive"),
        ('{"playerId": "ava", "score": 1, "level": 2}', "Line 1: The column 'level'"),
        ("\n", "The file is empty"),
    ],
)
def test_ambiguous_file_is_stopped_with_its_cause(game, import_file, content, message):
    game.mode(decimals=1)
    result = import_file(content)
    assert re.search(message, result.err), result.err
    assert (result.exit_code, times_stored(game)) == (1, [])


def test_options_name_the_encoding_and_the_columns(game, import_file):
    game.mode(tiebreaks=[{"name": "timeMs"}])
    content = ",Account,Nick,Level,score,Time (ms),date\n0,ava,Zoë,3,10,900,2024-01-15\n"
    options = ["--column=account=playerId", "--column=Nick=playerName", "--encoding=utf-16"]
    import_file(content.encode("utf-16"), *options, "--ignore-column=level", "--ignore-column=1")
    (entry,) = game.top()["entries"]
    assert (entry["playerId"], entry["name"], entry["tiebreaks"]) == ("ava", "Zoë", [900])


def test_number_that_the_mode_would_refuse_settles_nothing(game, import_file):
    game.mode()
    content = "playerId;score\nava;9,000\nben;1,23\ncat;12,000\n"
    assert "Line 2: score is '9,000'" in import_file(content, "--achieved-at=2024-01-15").err
    assert times_stored(game) == []
    result = import_file(content + "dev;1,000,000\neve;2,000,000\n", "--achieved-at=2024-01-15")
    assert "read as --decimal point, going by line 5, where score is '1,000,000'." in result.err
    assert scores(game.top())[1:] == [("dev", 1_000_000), ("cat", 12_000), ("ava", 9_000)]


def test_inferred_date_order_is_printed_with_its_line(game, import_file):
    game.mode()
    content = dated("01/02/2024", "13/03/2024", "14/03/2024")
    assert "read as --date-order dmy, going by line 3" in import_file(content).err
    assert "going by" not in import_file(content, "--date-order=dmy").err


def test_short_date_with_dashes_may_start_with_its_year(game, import_file):
    game.mode()
    assert "--date-order ymd for 2024-01-15" in import_file(dated("24-01-15")).err
    result = import_file(dated("24-01-15", "202413151030", "240115103000"), "--date-order=ymd")
    assert (times_stored(game), list(result.refusals)) == (["2024-01-15 00:00"], [3, 4])


def test_joined_files_are_each_read_by_their_own_header(game, import_file):
    game.mode()
    first = "playerId,score,date\n1,10,2024-01-15\n"
    stopped = import_file(first + "score,account,date\n20,2,2024-01-15\n")
    assert "Line 3: There is no playerId" in stopped.err
    assert times_stored(game) == []
    assert import_file(first + "Points,Player,date\n20,2,2024-01-15\n").counts == (2, 0, 0)
    assert scores(game.top()) == [("2", 20), ("1", 10)]


def test_stray_quotes_swallow_no_row(game, import_file):
    game.mode()
    content = 'playerId,score,note\nava,1,"Big\nben,2,x\ncat,3,27"\ndev,4,"one, two\nthree, four"\n'
    result = import_file(content, "--achieved-at=2024-01-15", "--ignore-column=note")
    assert list(result.refusals) == [2]
    assert "lines 2 to 4" in result.refusals[2]
    assert scores(game.top()) == [("dev", 4), ("cat", 3), ("ben", 2)]


def test_line_break_in_a_first_cell_makes_no_second_row(game, import_file):
    game.mode()
    content = 'note,playerId,score\n"one, two\nthree",ava,1\n'
    result = import_file(content, "--achieved-at=2024-01-15", "--ignore-column=note")
    assert result.counts == (1, 0, 0)


def test_only_an_export_is_guarded_inside_its_cells(game, import_file):
    game.mode()
    import_file("playerId,score\n'=a,2\nb;'=c,1\n", "--achieved-at=2024-01-15")
    assert scores(game.top()) == [("=a", 2), ("b;'=c", 1)]


def test_damaged_cells_are_refused_by_line_and_value(game, import_file):
    game.mode()
    rows = ["a,1.23457E+11", "#REF!,1", "#N/A,1", "\\N,1", '"ace"x,1']
    rows += ["ava,1.2345E+4", '"ava " ,"2 "', '"#1 ""x""",1']
    result = import_file("\n".join(["playerId,score", *rows]), "--achieved-at=2024-01-15")
    for line, value in enumerate(["1.23457E+11", "#REF!", "#N/A", "\\N", '"ace"x'], 2):
        assert value in result.refusals[line]
    assert scores(game.top()) == [("ava", 12345), ("ava ", 2), ('#1 "x"', 1)]
