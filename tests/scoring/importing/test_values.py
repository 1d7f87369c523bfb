"""Race times, rounding, countries and padded text, as results files have them."""

from decimal import Decimal

import pytest

from tests.support.client import scores

DATED = "--achieved-at=2024-01-15"
IN_MILLISECONDS = {"style": "time", "unit": "milliseconds"}
RACE_TIMES = {
    "1:23.456": "83.456",
    "2:08:37": "7717",
    "02:08:37.5": "7717.5",
    "1:23:456": "83.456",
    "1'23\"456": "83.456",
    "1m 23.456s": "83.456",
    "2h 8m 37s": "7717",
    "1m 23s 456ms": "83.456",
    "PT1M23.456S": "83.456",
    "1 days 00:00:01": "86401",
    "59.123": "59.123",
}


def column(*cells, heading="score"):
    fixed = "" if heading == "score" else "score;"
    rows = (f"p{n};{fixed and '1;'}{cell}" for n, cell in enumerate(cells))
    return "\n".join([f"playerId;{fixed}{heading}", *rows])


def by_player(game, field):
    entries = sorted(game.top(limit=100)["entries"], key=lambda entry: int(entry["playerId"][1:]))
    return [entry.get(field) for entry in entries]


@pytest.mark.parametrize(
    ("rules", "per_second"), [({"decimals": 3}, 1), ({"display": {"score": IN_MILLISECONDS}}, 1000)]
)
def test_race_times_are_read_in_the_modes_unit(game, import_file, rules, per_second):
    game.mode(policy="fastest", **rules)
    result = import_file(column(*RACE_TIMES), DATED)
    assert by_player(game, "score") == [Decimal(each) * per_second for each in RACE_TIMES.values()]
    assert "Race times are stored in" in result.err


def test_tiebreak_has_a_unit_of_its_own(game, import_file):
    game.mode(tiebreaks=[{"name": "lap"}], display={"tiebreaks": {"lap": IN_MILLISECONDS}})
    import_file(column("1:23,456", heading="lap"), DATED)
    assert by_player(game, "tiebreaks") == [[83456]]


def test_what_is_not_a_time_does_not_win_the_race(game, import_file):
    game.mode(policy="fastest", display={"score": IN_MILLISECONDS})
    cells = ["1:37:33.584", "1:38:00.1", "+5.598", "DNF", "59", "1:75", "5m", "90000"]
    refusals = import_file(column(*cells), DATED).refusals
    assert list(refusals) == [4, 5, 6, 7, 8]
    assert "a gap" in refusals[4]
    assert "no result" in refusals[5]
    assert "seconds or milliseconds" in refusals[6]
    assert by_player(game, "score") == [5853584, 5880100, 90000]


def test_rounding_is_asked_for_and_keeps_the_order_of_ties(game, import_file):
    game.mode(decimals=2)
    content = "playerId,score\nzoe,71.46000000000001\nabe,71.46\nmia,-0.0050\n"
    refused = import_file(content, DATED)
    assert "Pass --round to store 71.46" in refused.refusals[2]
    assert "--round" in refused.commands[0]
    assert import_file(content, DATED, "--round").counts == (2, 1, 0)
    tied = Decimal("71.46")
    assert scores(game.top()) == [("zoe", tied), ("abe", tied), ("mia", Decimal("-0.01"))]


def test_countries_go_by_code_or_name_and_never_cost_a_score(game, import_file):
    game.mode()
    known = {"NOR": "NO", "Kenya": "KE", "GER": "DE", "uk": "GB", "south korea": "KR"}
    known |= {"Russia": "RU", "Cote d'Ivoire": "CI", "KOS": "XK", "Turkey": "TR", "USA": "US"}
    countries = known | {"Atlantis": None, "BRN": None, "NA": None}
    result = import_file(column(*countries, heading="country"), DATED)
    assert (by_player(game, "country"), result.exit_code) == (list(countries.values()), 0)
    assert "2 of the rows have a country that is not known" in result.out
    assert "'Atlantis', 'BRN'" in result.out


def test_na_among_two_letter_codes_is_namibia(game, import_file):
    game.mode()
    import_file(column("NA", "DE", heading="country"), DATED)
    assert by_player(game, "country") == ["NA", "DE"]


def test_spaces_inside_the_quotes_of_any_cell_are_no_fault(game, import_file):
    game.mode(scopes=["eu"])
    header = "playerId,name,score,country,scope,producer,season,date"
    row = 'p2,"Blue Fox ","10 "," DE","eu ","s1 ","all-time "," 2024-01-15"'
    assert import_file(f"{header}\n{row}").counts == (1, 0, 0)
    assert by_player(game, "name") == ["Blue Fox"]


def test_like_refusals_are_summed_up(game, import_file):
    game.mode()
    content = column(*(f"bad{n}" for n in range(30)), "1", "")
    result = import_file(content, DATED)
    assert (result.counts, list(result.refusals)) == ((1, 0, 31), [*range(2, 12), 33])
    assert "20 more rows are refused like line 2" in result.err
    assert len(import_file(content, DATED, "-v", "2").refusals) == 31
