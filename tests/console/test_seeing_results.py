"""Rewards beside the results, their exports, and who moved in a league."""

import codecs
import csv
import io
import json
from unittest import mock

import pytest
from django.core.management import CommandError, call_command

from boards.results import rewards_export
from console.screens.seasons import league
from tests.console.staff import grant, mode_row, rows_of
from tests.moderation.calls import report
from tests.scoring.leagues import playing
from tests.support.moderating import decide
from tests.support.seasons import SEASON, end_season, start_season
from tests.support.waiting import eventually

TIERS = [
    {"id": "gold", "toRank": 1, "reward": {"note": "100%;=1"}},
    {"id": "silver", "toRank": 3, "reward": {"coins": 4}},
]


def season_path(game, slug="S7"):
    return f"boards/season/{mode_row(game).seasons.get(slug=slug).id}/"


def rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def exported(game, path, *options):
    call_command("export", f"{game.id}:solo:S7", "-o", path, *options, stderr=io.StringIO())
    return path.read_bytes()


@pytest.fixture
def final(game):
    start_season(game, TIERS)
    names = ["李雷", "=1+1", "Cy", "Di"]
    game.fill([game.event(f"p{n}", 9 - n, playerName=name) for n, name in enumerate(names, 1)])
    report(game, "p2")
    end_season(game)
    return season_path(game)


def test_rewards_export_has_every_grant_and_marks_the_withheld(manager, game, final, tmp_path):
    answer = game.get(f"{SEASON}/rewards")
    grants = sorted(answer["rewards"] + answer["withheld"], key=lambda each: each["rank"])
    with mock.patch.object(rewards_export, "GRANTS_A_CHUNK", 2):
        plain = exported(game, tmp_path / "rewards.csv", "--rewards")
    assert [(row["grantId"], row["name"], row["withheld"]) for row in rows(plain)] == [
        (grants[0]["grantId"], "李雷", "false"),
        (grants[1]["grantId"], "'=1+1", "true"),
        (grants[2]["grantId"], "Cy", "false"),
    ]
    download = manager.get(f"{final}results/rewards/export/?format=csv&utf8Mark=true")
    assert download.content == codecs.BOM_UTF8 + plain
    lines = exported(game, tmp_path / "rewards.jsonl", "--rewards").splitlines()
    assert json.loads(lines[1]) == grants[1] | {"teamId": None, "name": "=1+1", "withheld": True}
    with pytest.raises(CommandError, match="leave out the scope"):
        call_command("export", f"{game.id}:solo:S7:global", "--rewards")


def test_results_show_rewards_and_the_plain_export_stays_as_it_was(manager, game, final, tmp_path):
    shown = rows_of(manager.read(f"{final}results/"))
    assert "gold note: 100%;=1" in shown[0]
    assert "silver withheld coins: 4" in shown[1]
    assert "coins" not in shown[3]

    address = f"boards/board/{game.id}:solo:S7/export/?format=csv"
    plain = exported(game, tmp_path / "plain.csv")
    assert plain.startswith(b"rank,playerRef,playerId,name,country,score,achievedAt\n")
    assert manager.get(address).content == plain
    assert manager.get(f"{address}&utf8Mark=true").content == codecs.BOM_UTF8 + plain

    full = exported(game, tmp_path / "full.csv", "--reward-columns", "--utf8-mark")
    assert manager.get(f"{address}&utf8Mark=true&rewardColumns=true").content == full
    assert [(row["rewardTier"], row["reward"], row["rewardWithheld"]) for row in rows(full)] == [
        ("gold", '{"note": "100%;\'=1"}', "false"),
        ("silver", '{"coins": 4}', "true"),
        ("silver", '{"coins": 4}', "false"),
        ("", "", ""),
    ]


def test_league_page_names_who_moved_and_follows_a_correction(manager, game):
    playing.manual_league(game, groupSize=2)
    for player, score in {"a": 4, "b": 3, "c": 2, "d": 1}.items():
        game.submit(player, score)
    first = f"{season_path(game)}league/"
    assert "Nobody has moved yet" in manager.read(first)
    end_season(game)
    playing.next_tiers(game, "a", "S7")
    assert first in manager.read(season_path(game))
    up = [f"{each} promoted bronze → silver" for each in ("a league-bronze-1", "c league-bronze-2")]
    assert rows_of(manager.read(first)) == up
    assert rows_of(manager.read(first, player="b")) == ["b league-bronze-1 stays bronze"]
    with mock.patch.object(league, "GROUPS_A_PAGE", 1):
        assert rows_of(manager.read(first, page=2)) == up[1:]

    decide(game, "ban", playerId="a")
    grant(manager.user, "revise_season")
    manager.submit(f"{season_path(game)}revise/", confirm="S7", reason="Cheating")
    eventually(lambda: rows_of(manager.read(first))[0].startswith("b league-bronze-1 promoted"))

    playing.start_next(game)
    game.submit("b", 2)
    game.submit("c", 1)
    game.call("POST", "modes/solo/seasons/S8/transitions", {"to": "closed"})
    playing.next_tiers(game, "c", "S8")
    assert rows_of(manager.read(f"{season_path(game, 'S8')}league/")) == [
        "b league-silver-1 promoted silver → gold",
        "c league-silver-1 relegated silver → bronze",
    ]
