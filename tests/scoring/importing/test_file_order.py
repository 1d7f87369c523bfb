"""The order of a file settles ties, and which of a player's rows of one time is the latest."""

import pytest

from tests.support.client import ids, scores

RATINGS = [1500, 1620, 1480, 1500]
UNDATED = "playerId,score\n" + "".join(f"p{n},{each}\n" for each in RATINGS for n in range(8))


def test_undated_rows_count_in_file_order_and_only_once(game, import_file, small_batches):
    game.mode(policy="latest")
    assert import_file(UNDATED, "--achieved-at", "2026-05-01").counts == (32, 0, 0)
    assert {score for _, score in scores(game.top())} == {1500}
    assert import_file(UNDATED, "--achieved-at", "2026-05-01").counts == (0, 32, 0)


def test_rows_of_one_day_count_in_file_order_whatever_their_ids(game, import_file):
    game.mode(policy="latest")
    header, rows = "eventId,playerId,score,date", ["m9,a,1,2026-05-01", "m10,a,2,2026-05-01"]
    import_file("\n".join([header, *rows]))
    assert scores(game.top()) == [("a", 2)]
    assert import_file("\n".join([header, *rows[::-1]])).counts == (0, 2, 0)


def test_file_that_the_first_release_imported_is_all_duplicates(game, import_file, monkeypatch):
    """That release stored one event for identical rows, and left its audit entry unmarked."""
    game.mode(policy="latest")
    with monkeypatch.context() as patch:
        patch.setattr("scoring.importing.run.NUMBERS_COPIES", "unmarked")
        import_file("playerId,score\na,1\na,2", "--achieved-at", "2026-05-01")
    repeating = "playerId,score\na,1\na,2\na,1"
    assert import_file(repeating, "--achieved-at", "2026-05-01").counts == (0, 3, 0)
    for counts in [(3, 0, 0), (0, 3, 0)]:
        assert import_file(repeating, "--achieved-at", "2026-05-02").counts == counts


def test_a_row_is_never_pushed_into_the_next_season(game, import_file):
    game.mode(policy="latest", schedules=[{"every": "month"}])
    last_instant = "2026-05-31T23:59:59.999999Z"
    done = import_file("playerId,score\na,1\na,2", "--backfill", "--achieved-at", last_instant)
    assert done.counts == (1, 0, 1)
    assert "too near a season's end" in done.refusals[3]


@pytest.mark.parametrize("policy", ["highest", "fastest", "cumulative", "latest"])
def test_tied_rows_keep_the_files_order(game, import_file, small_batches, monkeypatch, policy):
    monkeypatch.setattr("scoring.importing.row_counts.MAX_IN_MEMORY", 1)
    game.mode(policy=policy)
    content = "playerId,score\nzoe,50\nmia,50.0\nabe,50\nyan,50\n"
    import_file(content, "--achieved-at", "2026-05-01")
    assert ids(game.top()) == ["zoe", "mia", "abe", "yan"]
    assert game.rank("abe")["entry"]["achievedAt"] == "2026-05-01T00:00:00.000002Z"
    backwards = "playerId,score\nyan,50\nabe,50\nmia,50\nzoe,50\n"
    assert import_file(backwards, "--achieved-at", "2026-05-01").counts == (0, 4, 0)


@pytest.mark.parametrize("seconds", [(1, 2, 2, 2), (2, 1, 2, 2)])
def test_dated_ties_keep_the_files_order_in_a_log_or_out_of_one(game, import_file, seconds):
    game.mode()
    rows = [f"{id},5,2026-05-01T00:00:0{at}Z" for id, at in zip("zyxw", seconds, strict=True)]
    import_file("\n".join(["playerId,score,date", *rows]))
    assert ids(game.top()) == list("zyxw" if seconds[0] == 1 else "yzxw")


def test_ranks_order_ties_where_the_file_is_sorted_by_something_else(game, import_file):
    game.mode()
    content = "Place,playerId,score\n3,abe,50\n,ben,50\n10,cat,50\n2,zoe,50\n1,zz,60\n"
    import_file(content, "--achieved-at", "2026-05-01")
    assert ids(game.top()) == ["zz", "zoe", "abe", "cat", "ben"]


def test_tie_at_a_seasons_last_instant_loses_no_row(game, import_file):
    game.mode(schedules=[{"every": "month"}])
    last_instant = "2026-05-31T23:59:59.999999Z"
    done = import_file("playerId,score\nz,1\na,1", "--backfill", "--achieved-at", last_instant)
    assert done.counts == (2, 0, 0)
    assert "They rank by player ID" in done.out
