"""Rows for seasons that are over."""

import io

import pytest
from django.core.management import call_command

from boards.models import Season
from scoring.importing import backfill, run
from scoring.models import Delivery
from tests.support.client import problem_of, scores
from tests.support.clock import clock_at
from tests.support.receiver import receiving
from tests.support.seasons import SEASON, end_season, start_season, state_of
from tests.support.waiting import eventually

TIERS = [{"id": "gold", "toRank": 1}]
HISTORY = """playerId,score,achievedAt
ava,5,2024-01-15T10:00:00Z
ben,9,2024-01-31T23:59:59Z
ava,7,2024-02-01T00:00:00Z
"""


@pytest.fixture
def monthly(game):
    schedules = [{"every": "month", "rewards": TIERS}, {"every": "all-time"}]
    game.mode(policy="cumulative", schedules=schedules)
    return game


def states(game):
    return [state_of(game, f"modes/solo/seasons/{month}") for month in ("2024-01", "2024-02")]


def assert_history_is_final(game):
    assert states(game) == ["finalized", "finalized"]
    assert scores(game.top("solo:2024-01")) == [("ben", 9), ("ava", 5)]
    assert scores(game.top("solo:all-time")) == [("ava", 12), ("ben", 9)]
    results = game.get("modes/solo/seasons/2024-01/results")
    assert (results["revision"], results["playerCount"]) == (1, 2)


def test_late_rows_are_refused_whole_so_that_a_backfill_loses_nothing(monthly, import_file):
    refused = import_file(HISTORY)
    assert refused.counts == (0, 0, 3)
    assert "too late for scores in 2024-01" in refused.refusals[2]
    assert "--backfill" in refused.refusals[2]
    assert import_file(HISTORY, "--backfill").counts == (3, 0, 0)
    assert_history_is_final(monthly)


def test_closed_seasons_are_skipped_only_on_request_and_never_silently(monthly, import_file):
    notice = "3 of the rows do not count in every season"
    assert notice in import_file(HISTORY, "--skip-closed-seasons").out
    assert scores(monthly.top("solo:all-time")) == [("ava", 12), ("ben", 9)]
    assert notice in import_file(HISTORY, "--backfill").out


def test_backfill_pays_no_rewards_and_sends_no_webhooks(monthly, import_file):
    with receiving() as receiver:
        receiver.subscribe(monthly)
        assert "Finalized 2024-01, 2024-02." in import_file(HISTORY, "--backfill").out
    assert monthly.get("modes/solo/seasons/2024-01/rewards")["rewards"] == []
    owed = Delivery.objects.filter(webhook__game__slug=monthly.id).values()
    assert not [each for each in owed if "2024-0" in str(each)]


def test_rerun_is_all_duplicates_and_final_results_take_no_more(monthly, import_file):
    import_file(HISTORY, "--backfill")
    again = import_file(HISTORY + "cat,99,2024-01-02T00:00:00Z\n", "--backfill")
    assert again.counts == (0, 3, 1)
    assert "never reopened" in again.refusals[5]
    assert_history_is_final(monthly)


@pytest.mark.parametrize(
    "step",
    [
        (run, "accept_patiently", 1),
        (run, "accept_patiently", 2),
        (backfill.finalize, "finalize", 2),
    ],
)
def test_rerun_finishes_a_killed_backfill(
    monthly, import_file, workers, small_batches, killed_at, step
):
    with workers.paused():
        with killed_at(*step):
            import_file(HISTORY, "--backfill")
        assert import_file(HISTORY, "--backfill").exit_code == 0
        eventually(lambda: states(monthly) == ["finalized", "finalized"])
        assert_history_is_final(monthly)


def test_first_of_two_rows_with_one_id_wins_whatever_their_times(monthly, import_file):
    content = "eventId,playerId,score,achievedAt\ne,ava,1,2024-01-20\ne,ben,2,2024-01-10\n"
    assert list(import_file(content, "--backfill").refusals) == [3]


def test_season_waits_for_its_refused_row_to_be_put_right(monthly, import_file):
    result = import_file(HISTORY.replace("ben,9", "ben,nine"), "--backfill")
    assert "Not finalized, so that more rows can be added: 2024-01." in result.out
    assert states(monthly) == ["closed", "finalized"]
    assert import_file(HISTORY, "--backfill").counts == (1, 2, 0)
    eventually(lambda: states(monthly) == ["finalized", "finalized"])
    assert_history_is_final(monthly)


def test_undatable_row_holds_every_season_unless_told(monthly, import_file):
    content = HISTORY + "cat,1,soon\n"
    import_file(content, "--backfill")
    assert states(monthly) == ["closed", "closed"]
    import_file(content, "--backfill", "--finalize=always")
    eventually(lambda: states(monthly) == ["finalized", "finalized"])


def test_unfinished_backfill_takes_no_live_score(monthly, import_file):
    import_file(HISTORY, "--backfill", "--finalize=never")
    assert states(monthly) == ["closed", "closed"]
    live = monthly.event("cat", 1, "2024-01-20T00:00:00Z", seasonId="2024-01")
    assert problem_of(monthly.post(live)) == (422, "season_closed")


def test_season_finalized_empty_is_filled_without_its_rewards(game, import_file):
    start_season(game, TIERS)
    end_season(game, until="archived")
    result = import_file("playerId,score,achievedAt\nava,5,2026-10-02\n", "--backfill")
    assert "Finalized S7." in result.out
    eventually(lambda: scores(game.top("solo:S7")) == [("ava", 5)])
    assert game.get(f"{SEASON}/results")["revision"] == 2
    assert game.get(f"{SEASON}/rewards")["rewards"] == []


def test_manual_season_with_past_dates_is_filled(game, import_file):
    game.mode(schedules=[{"every": "manual"}])
    game.put(SEASON, {"startsAt": "2024-01-01T00:00:00Z", "endsAt": "2024-02-01T00:00:00Z"})
    result = import_file(HISTORY, "--backfill")
    assert "No season" in result.refusals[4]
    assert state_of(game) == "closed"
    import_file(HISTORY, "--backfill", "--finalize=always")
    eventually(lambda: game.get(f"{SEASON}/results")["playerCount"] == 2)


@pytest.mark.parametrize("state", ["review", "finalized"])
def test_season_with_real_scores_is_never_reopened(game, import_file, state):
    start_season(game)
    game.submit("ava", 1)
    end_season(game, until=state)
    result = import_file("playerId,score,achievedAt\nben,5,2026-10-02\n", "--backfill")
    assert result.counts == (0, 0, 1)
    assert (state_of(game), scores(game.top("solo:S7"))) == (state, [("ava", 1)])


def test_seasons_that_still_take_scores_stay_live(game, import_file):
    with clock_at("2024-02-01T00:10:00Z"):
        game.mode(schedules=[{"every": "month"}])
        assert import_file(HISTORY, "--backfill").counts == (3, 0, 0)
        assert states(game) == ["closed", "open"]
    assert not Season.objects.filter(mode__game__slug=game.id, backfilled=True).exists()


@pytest.mark.parametrize("row", ["cat,1,2204-01-20,", "cat,1,2023-01-20,2024-01"])
def test_row_with_a_mistyped_year_holds_every_season(monthly, import_file, row):
    content = HISTORY.replace("achievedAt", "achievedAt,seasonId") + row
    assert import_file(content, "--backfill").counts == (3, 0, 1)
    assert states(monthly) == ["closed", "closed"]
    assert not Season.objects.filter(mode__game__slug=monthly.id, slug="2023-01").exists()


def test_held_rows_are_named_as_what_keeps_a_season_from_being_final(game, import_file):
    game.mode(schedules=[{"every": "month"}], checks={"maxScore": 8})
    out = import_file(HISTORY, "--backfill").out
    assert "2024-01 is not finalized: 1 of its events are held for review" in out
    assert "more rows can be added" not in out
    assert states(game) == ["review", "finalized"]


def test_refused_row_opens_no_season(game, import_file):
    game.mode(schedules=[{"every": "month"}, {"every": "day"}])
    header = "playerId,score,achievedAt\n"
    import_file(header + "ava,1,2024-01-15\n", "--backfill")
    late = header + "ben,1,2024-01-16\ncat,1.5,2024-03-01\n"
    assert import_file(late, "--backfill").counts == (0, 0, 2)
    filled = Season.objects.filter(mode__game__slug=game.id, backfilled=True)
    assert {season.slug for season in filled} == {"2024-01", "2024-01-15"}
    assert "Finalized 2024-01-16." in import_file(late, "--backfill", "--skip-closed-seasons").out


def test_reopened_season_is_not_served_from_its_empty_revision(game, import_file, tmp_path):
    start_season(game)
    end_season(game)
    import_file("playerId,score,achievedAt\nava,5,2026-10-02\n", "--backfill", "--finalize=never")
    for page in ("results", "rewards"):
        assert problem_of(game.call("GET", f"{SEASON}/{page}")) == (409, "state_conflict")
    assert game.get(f"{SEASON}/results", revision=1)["playerCount"] == 0
    path = tmp_path / "board.jsonl"
    for options, count in [([], 1), (["--revision=1"], 0)]:
        call_command("export", f"{game.id}:solo:S7", "-o", path, *options, stderr=io.StringIO())
        assert path.read_text().count('"ava"') == count
