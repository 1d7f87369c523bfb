"""Whatever the API accepts survives an export and an import, in both formats."""

import io
import os
from datetime import UTC, datetime
from decimal import Decimal
from unittest import mock

import pytest
from django.core.management import call_command
from django.db.models import Value
from django.db.models.functions import Concat
from hypothesis import HealthCheck, example, given, seed, settings
from hypothesis import strategies as st

from boards.models import Player
from tests.scoring.importing.conftest import run_import
from tests.support.client import body_of, scores
from tests.support.waiting import eventually

AWKWARD = ["1001.0", "7.65612E+16", "#N/A", "\\N", "NULL", "Total", '="007"', "'", "''=", '"', " "]
AWKWARD += ["Blue Fox ", " x", "a,b", "x;=1+1", "\uff1d1", "\ufeffa", "a\u2028b", "\u00a0", "score"]

characters = st.characters(exclude_categories=["Cc", "Cs"]) | st.sampled_from("\"',;|=+-@ \\#.0")
texts = st.sampled_from(AWKWARD) | st.text(characters, min_size=1, max_size=12)
units = st.integers(-(2**63), 2**63 - 1) | st.integers(-1, 1) | st.integers(1000, 9999)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=4,
)
moments = st.datetimes(datetime(1970, 1, 1), datetime(2026, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001
events = st.fixed_dictionaries(
    {
        "playerId": texts,
        "score": units,
        "tiebreaks": st.lists(units, min_size=2, max_size=2),
        "achievedAt": (st.just(datetime(2024, 1, 15, tzinfo=UTC)) | moments).map(
            datetime.isoformat
        ),
    },
    optional={
        "playerName": texts,
        "country": st.sampled_from(["NA", "XK", "uk", "NO"]),
        "metadata": st.dictionaries(texts, values, max_size=3),
    },
)
EVERY_AWKWARD_TEXT = [
    {"playerId": text, "playerName": text, "metadata": {text: text}, "score": 1234}
    | {"tiebreaks": [0, 0], "achievedAt": "2024-01-15T00:00:00Z"}
    for text in AWKWARD
]


def export(game, board, path, *options):
    call_command("export", f"{game.id}:{board}", "-o", path, *options, stderr=io.StringIO())
    return str(path)


@seed(int(os.environ.get("FUZZ_SEED", "1")))
@settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "4")),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@example(sent=EVERY_AWKWARD_TEXT, decimals=3, policy="highest")
@given(
    sent=st.lists(events, min_size=15, max_size=30, unique_by=lambda event: event["playerId"]),
    decimals=st.sampled_from([0, 2, 3, 9]),
    policy=st.sampled_from(["highest", "cumulative", "latest"]),
)
def test_board_survives_export_and_import(new_game, tmp_path, sent, decimals, policy):
    rules = {"policy": policy, "decimals": decimals}
    rules["tiebreaks"] = [{"name": "laps"}, {"name": "time", "order": "asc"}]
    source = new_game()
    source.mode(**rules)
    source.batch(
        [
            source.event("", 0) | event | {"score": str(Decimal(event["score"]).scaleb(-decimals))}
            for event in sent
        ]
    )
    source.settle()
    entries = source.top(limit=100)["entries"]
    assert len(entries) >= len(sent) - 2  # The API refuses the IDs . and ..
    for name in ("board.csv", "board.jsonl"):
        copy = new_game()  # Names and countries belong to the game, so each import needs its own.
        copy.mode(**rules)
        result = run_import(copy.id, "solo", export(source, "solo", tmp_path / name))
        assert result.counts == (len(entries), 0, 0), result
        assert copy.top(limit=100)["entries"] == entries


@pytest.mark.parametrize("name", ["board.csv", "board.jsonl"])
def test_erased_player_keeps_a_place_under_a_stand_in(game, import_file, tmp_path, name):
    game.mode(schedules=[{"every": "month"}])
    game.mode("copy")
    import_file("player,score\nava,9\nben,5\n", "--achieved-at=2024-01-15", "--backfill")
    body_of(game.call("DELETE", "players/ava"), 200, 202)
    eventually(lambda: scores(game.top("solo:2024-01")) == [(None, 9), ("ben", 5)])
    file = export(game, "solo:2024-01", tmp_path / name, "--reward-columns")
    result = run_import(game.id, "copy", file)
    assert result.counts == (2, 0, 0)
    assert "1 of the rows are of erased players" in result.out
    (stand_in, _), second = scores(game.top("copy"))
    assert (stand_in.startswith("erased-"), second) == (True, ("ben", 5))


def test_export_that_a_spreadsheet_has_saved_is_still_checked(game, import_file):
    game.mode()
    header = "rank,playerRef,playerId,name,country,score,achievedAt"
    result = import_file(f"{header}\n1,4,7.65612E+16,,,5,2024-01-15")
    assert "a spreadsheet has made a number of it" in result.refusals[2]


def visibility_of(game, player):
    return body_of(game.call("GET", f"players/{player}"), 200)["visibility"]


def choose(game, player, visibility):
    body_of(game.call("PUT", f"players/{player}", {"visibility": visibility}), 200, 201)


@pytest.mark.parametrize(
    ("name", "is_final", "is_other_install"),
    [
        ("a.csv", False, True),
        ("a.jsonl", True, True),
        ("a.csv", True, True),
        ("a.csv", True, False),
    ],
)
def test_hidden_players_stay_hidden_in_another_game(
    game, new_game, import_file, tmp_path, name, is_final, is_other_install
):
    game.mode(schedules=[{"every": "month" if is_final else "all-time"}])
    rows = "player,score\nava,9\nben,5\ncy,4\ndev,3\n"
    import_file(rows, "--achieved-at=2024-01-15", "--backfill")
    for player, visibility in {"ava": "private", "ben": "friends", "cy": "private"}.items():
        choose(game, player, visibility)
    file = export(game, "solo:2024-01" if is_final else "solo", tmp_path / name)
    if not is_other_install:  # As release 0.1.0 exported it, without the last column.
        lines = (tmp_path / name).read_text().splitlines()
        (tmp_path / name).write_text("".join(line.rpartition(",")[0] + "\n" for line in lines))
    if is_other_install:  # There, the file's playerRefs find nobody.
        players = Player.objects.filter(game__slug=game.id)
        players.update(external_id=Concat("external_id", Value("-elsewhere")))
    copy = new_game()
    copy.mode()
    choose(copy, "cy", "public")
    assert run_import(copy.id, "solo", file).counts == (4, 0, 0)
    found = [visibility_of(copy, player) for player in ("ava", "ben", "cy", "dev")]
    assert found == ["private", "friends", "public", "public"]


def test_visibility_is_checked_and_brings_no_erased_player_back(game, import_file):
    game.mode()
    game.submit("ava", 1)
    body_of(game.call("DELETE", "players/ava"), 200, 202)
    eventually(lambda: game.call("GET", "players/ava").status_code == 404)
    rows = "player,score,visibility\nava,9,private\nben,5,hidden\n"
    result = import_file(rows, "--achieved-at=2024-01-15")
    assert result.counts == (0, 0, 2)
    assert "public, friends, private" in result.refusals[3]
    assert game.call("GET", "players/ava").status_code == 404


@pytest.mark.parametrize("policy", ["highest", "cumulative"])
def test_export_that_the_first_release_imported_is_a_duplicate(game, import_file, policy):
    game.mode(policy=policy)
    header = "rank,playerRef,playerId,name,country,score,achievedAt,metadata\n"
    rows = '1,4,"x;\'=1",,,9,2024-01-15T00:00:00Z,\n2,5,"ben",,,5,2024-01-15T00:00:00Z,'
    rows += '"{""a"":""b;\'-c""}"\n'
    # Release 0.1.0 read an export as any other table, and did not mark its audit entry.
    with mock.patch("scoring.importing.run.NUMBERS_COPIES", "unmarked"):
        assert import_file(header.title() + rows).counts == (2, 0, 0)
    assert import_file(header + rows).counts == (0, 2, 0)
    assert scores(game.top()) == [("x;'=1", 9), ("ben", 5)]
