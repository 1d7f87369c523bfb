"""On a `latest` mode, the last of a player's rows of one time is their standing."""

from tests.support.client import scores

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


def test_a_row_is_never_pushed_into_the_next_season(game, import_file):
    game.mode(policy="latest", schedules=[{"every": "month"}])
    last_instant = "2026-05-31T23:59:59.999999Z"
    done = import_file("playerId,score\na,1\na,2", "--backfill", "--achieved-at", last_instant)
    assert done.counts == (1, 0, 1)
    assert "too near a season's end" in done.refusals[3]
