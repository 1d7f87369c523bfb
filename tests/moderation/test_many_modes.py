"""A change to a player of many modes is made in parts, and holds up nobody else."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest import mock

import pytest
from django.db import connection, transaction

from api import decisions as decisions_api
from boards import audit, locks
from boards.models import Game, Mode, Player, Revision, Season, Standing
from boards.results.grant_ids import Winner, grant_id
from foundation.stores.pooling import own_connection
from moderation import tasks as moderation_tasks
from moderation.decisions import decide as deciding
from moderation.decisions.log import DecisionContext
from moderation.decisions.preview import preview
from moderation.decisions.requests import DecisionRequest
from operations.carrying import decisions as carried_decisions
from operations.carrying.old_database import CarryReport
from scoring import deletion, tasks
from scoring.applying import drain
from scoring.correcting import corrections
from scoring.models import FinalizeRequest, FinalRecount, OwedPlace, SkippedChange
from scoring.review import revising, skipped
from scoring.seasons import finalize, review
from tests.moderation.calls import erase
from tests.support.client import body_of, ids, scores
from tests.support.draining import drain_all, own_modes_only
from tests.support.interruptions import ago
from tests.support.moderating import decide, try_to, undo
from tests.support.racing import at_once
from tests.support.seasons import SEASON, end_season, revise, start_season, state_of, transition
from tests.support.stores import traces
from tests.support.waiting import eventually
from tests.support.work import counted

LEVELS = [f"level-{number}" for number in range(5)]


def add_levels(game, levels, *players):
    for level in levels:
        game.mode(level, countryBoards=True)
    game.batch([game.event(each, 5, modeId=level) for level in levels for each in players])
    settle(game, levels)


def settle(game, levels):
    now = datetime.now(UTC)
    for level in levels:
        eventually(lambda level=level: datetime.fromisoformat(game.top(level)["asOf"]) >= now)


def context_and_ban(game, player_id, action="ban"):
    row = Game.objects.get(slug=game.id)
    context = DecisionContext(
        audit.COMMAND_LINE, row.id, bytes(row.secret), "a test", datetime.now(UTC)
    )
    return context, DecisionRequest(action=action, reason="a test", player_id=player_id)


@pytest.fixture
def small_parts():
    with mock.patch.multiple(corrections, MODES_AT_ONCE=2, SEASONS_AT_ONCE=2):
        yield


@pytest.fixture
def levels(game, small_parts):
    """Ava has played five levels and `solo`, which has a manual season and is in the last part."""
    add_levels(game, LEVELS, "ava", "ben")
    start_season(game, [{"id": "gold", "toRank": 1}])
    game.submit("ava", 9)
    game.submit("ben", 1)
    return game


@contextmanager
def no_writer(workers):
    with (
        workers.paused(tasks.drain),
        mock.patch.object(decisions_api, "WAIT_SECONDS", 0),
    ):
        yield


def boards_with(game, player_id):
    return [each for each in [*LEVELS, "solo"] if player_id in ids(game.top(each))]


def test_work_grows_with_the_parts_and_not_with_the_modes(game, workers):
    many = [f"level-{number}" for number in range(24)]
    add_levels(game, many, "many")
    add_levels(game, many[:6], "few")

    def change_profile(player_id):
        profile = {"name": "Renamed", "country": "DE", "visibility": "friends"}
        game.player(player_id, **profile)
        with counted() as work:
            drain_all()
        return work

    def taking(action, taken=lambda take: take()):
        def measure(player_id):
            with counted() as work:
                taken(lambda: deciding.decide(*context_and_ban(game, player_id, action)))
                drain_all()
            return work

        return measure

    with own_modes_only(game, workers):
        for measure in (change_profile, taking("ban", preview), taking("ban"), taking("unban")):
            few, lots = measure("few"), measure("many")
            assert lots.statements <= few.statements + 5
            assert lots.rows_read <= 5 * few.rows_read
    settle(game, many)
    assert game.top("level-23:all-time:country-DE")["entries"][0]["name"] == "Renamed"


def test_decision_reads_no_other_modes_seasons(game, workers):
    add_levels(game, LEVELS[:1], "ava", "ben")

    def rows_read_by_ban(player_id):
        with own_modes_only(game, workers), counted() as work:
            connection.cursor().execute("ANALYZE boards_season")
            deciding.decide(*context_and_ban(game, player_id))
        return work.rows_read

    before = rows_read_by_ban("ava")
    add_levels(game, [f"other-{number}" for number in range(30)], "cat")
    assert rows_read_by_ban("ben") < before + 30


def test_new_score_goes_before_the_rest_of_a_rename(levels, workers):
    with (
        own_modes_only(levels, workers),
        mock.patch.multiple(drain, MODES_TOGETHER=2, PASS_SECONDS=0),
    ):
        levels.player("ava", name="Renamed")
        levels.batch([levels.event("ben", 20)])
        with mock.patch.object(drain, "time", mock.Mock(monotonic=iter([0, 0, 1]).__next__)):
            drain.drain_once(lambda board: None)
        assert scores(levels.top()) == [("ben", 20), ("ava", 9)]
        assert len(drain.waiting_work()[0]) == len(LEVELS) - 1


def test_ban_and_its_reversals_reach_every_mode(levels):
    everywhere = [*LEVELS, "solo"]
    ban = decide(levels, "ban", playerId="ava")
    eventually(lambda: boards_with(levels, "ava") == [])
    undo(levels, ban)
    eventually(lambda: boards_with(levels, "ava") == everywhere)
    decide(levels, "ban", playerId="ava")
    decide(levels, "unban", playerId="ava")
    eventually(lambda: boards_with(levels, "ava") == everywhere)
    later = datetime.now(UTC) + timedelta(hours=1)
    decide(levels, "ban", playerId="ava", until=later.isoformat())
    eventually(lambda: boards_with(levels, "ava") == [])
    corrections.end_due_exclusions(later, player__game__slug=levels.id)
    eventually(lambda: boards_with(levels, "ava") == everywhere)


def test_ban_is_answered_once_every_part_is_counted(levels):
    decide(levels, "ban", playerId="ava")
    theirs = Standing.objects.filter(player__game__slug=levels.id, player__external_id="ava")
    assert not theirs.exists()


def test_ban_waits_for_no_mode_beyond_its_first_part(levels, workers):
    last = Mode.objects.get(game__slug=levels.id, slug="solo").id
    with no_writer(workers), own_connection() as other:
        other.execute(*locks.sql.call("own", kind=locks._WRITER, id=last))
        shown = body_of(try_to(levels, "ban", playerId="ava", params={"dryRun": "true"}))
        decide(levels, "ban", playerId="ava")
        assert other.execute("SELECT 1").rowcount  # It was not cut off to let the ban through.
        assert boards_with(levels, "ava") == [*LEVELS[2:], "solo"]
    assert (len(shown["moves"]), shown["modesLeftOut"]) == (2, 4)
    eventually(lambda: boards_with(levels, "ava") == [])


def ban_ava(game):
    assert decide(game, "ban", playerId="ava")["skippedFinalBoards"] == []


def erase_ava(game):
    with mock.patch("moderation.privacy.erasure.finish", return_value=True):  # Left to a worker.
        erase(game, "ava")


@pytest.mark.parametrize("remove", [ban_ava, erase_ava])
def test_season_is_not_finalized_before_the_last_part(levels, workers, remove):
    end_season(levels, until="review")
    with no_writer(workers):
        remove(levels)
        assert not review.seal(Season.objects.get(mode__game__slug=levels.id, slug="S7"))
    eventually(lambda: transition(levels, "finalized").status_code == 200)
    assert (state_of(levels), ids(levels.top("solo:S7"))) == ("finalized", ["ben"])
    assert levels.top("solo:S7")["playerCount"] == 1


def test_season_is_not_sealed_while_a_ban_is_being_committed(levels, workers):
    """The ban would neither be in the results nor list them as skipped."""
    end_season(levels, until="review")
    season = Season.objects.select_related("mode__game").get(mode__game__slug=levels.id, slug="S7")
    append, sealed = deciding.log.append, []

    def append_while_sealing(*args):
        sealed.extend(at_once(lambda _: seal_and_close(season), [None]))
        return append(*args)

    with no_writer(workers), mock.patch.object(deciding.log, "append", append_while_sealing):
        assert decide(levels, "ban", playerId="ava")["skippedFinalBoards"] == []
    assert sealed == [False]


def seal_and_close(season):
    with closing(connection):
        return review.seal(season)


def test_revision_does_not_pass_over_an_unban_that_is_being_committed(levels):
    """It would note a later decision as the last that it has taken in, and so lose this one."""
    levels.submit("cat", 1)
    decide(levels, "ban", playerId="ava")
    end_season(levels)
    season = Season.objects.select_related("mode__game").get(mode__game__slug=levels.id, slug="S7")

    def take_decisions_in():
        with closing(connection):
            revising.take_in_decisions(season)

    with ThreadPoolExecutor(1) as pool, own_connection() as other:
        with transaction.atomic():
            deciding.decide(*context_and_ban(levels, "ava", "unban"))
            decide(levels, "ban", playerId="cat")
            taking = pool.submit(take_decisions_in)
            waiting = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
            eventually(lambda: taking.done() or other.execute(waiting).rowcount)
        taking.result()
    revise(levels)
    assert ids(levels.top("solo:S7")) == ["ava", "ben"]


def test_final_season_in_a_later_part_is_listed_or_corrected(levels):
    end_season(levels)
    skipped = decide(levels, "ban", playerId="ava")["skippedFinalBoards"]
    assert skipped == [f"{levels.id}:solo:S7:global"]
    assert ids(levels.top("solo:S7")) == ["ava", "ben"]
    decide(levels, "ban", playerId="ava", correctFinal=True)
    eventually(lambda: len(levels.get("modes/solo/seasons/S7/revisions")["revisions"]) == 2)
    assert ids(levels.top("solo:S7")) == ["ben"]


@pytest.fixture
def final_seasons(game, small_parts):
    """Ava beat Ben in five final seasons: three of the first level, and one of each of two more."""
    paths, schedules = [], [{"every": "manual", "rewards": [{"id": "gold", "toRank": 1}]}]
    for level, season_count in zip(LEVELS, (3, 1, 1), strict=False):
        game.mode(level, schedules=schedules, lateWindowSeconds=86_400, countryBoards=True)
        for number in range(season_count):
            starts_at = ago(hours=10 - number)
            span = {"startsAt": starts_at, "endsAt": starts_at + timedelta(minutes=30)}
            paths.append(f"modes/{level}/seasons/S{number}")
            game.put(paths[-1], {name: at.isoformat() for name, at in span.items()})
            results = [("ava", 9), ("ben", 1)]
            fields = {"modeId": level, "country": "DE"}
            game.batch([game.event(*each, starts_at, **fields) for each in results])
    for path in paths:
        for state in ("review", "finalized"):
            eventually(lambda to=state, path=path: body_of(transition(game, to, path), 200))
    eventually(lambda: winners(game, paths) == ["ava"] * 5)
    return paths


def winners(game, paths):
    answers = (game.call("GET", f"{path}/rewards").json() for path in paths)
    return [grant["playerId"] for each in answers for grant in each.get("rewards", [])]


def test_final_seasons_are_corrected_in_parts(game, final_seasons, workers):
    held = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
    context, asked = context_and_ban(game, "ava")
    asked.correct_final = True
    with workers.paused(), transaction.atomic(), connection.cursor() as cursor:
        shown = preview(lambda: deciding.decide(context, asked))
        ban = deciding.decide(context, asked).decision
        cursor.execute(held)
        # One for the game, three for each of two modes, and two for each of two seasons.
        assert cursor.fetchone()[0] <= 12
    assert (len(shown.final_seasons), shown.final_seasons_left_out) == (2, 3)
    eventually(lambda: winners(game, final_seasons) == ["ben"] * 5)
    assert not SkippedChange.objects.filter(player_id=ban.player_id).exists()
    revisions = [game.get(f"{path}/revisions")["revisions"] for path in final_seasons]
    assert [len(each) for each in revisions] == [2] * 5

    with workers.paused(tasks.finalize):  # The last revision's worker may still hold its season.
        undo(game, {"decisionId": ban.id}, correctFinal=True)
    theirs = Standing.objects.filter(player_id=ban.player_id, board__scope="global")
    assert theirs.count() == 5  # The answer waited for the later parts.
    eventually(lambda: winners(game, final_seasons) == ["ava"] * 5)


def test_many_revisions_hold_up_no_first_results(game, new_game, final_seasons, workers):
    other = new_game()
    start_season(other)
    other.submit("ben", 1)
    end_season(other, until="review")
    with workers.paused(tasks.finalize):
        decide(game, "ban", playerId="ava", correctFinal=True)
        waiting = Season.objects.get(mode__game__slug=other.id)
        FinalizeRequest.objects.create(season=waiting, actor=audit.COMMAND_LINE)
        with mock.patch.object(finalize, "REVISIONS_PER_GAME_IN_A_PASS", 2):
            finalize.finalize_requested(lambda: datetime.now(UTC), large=False)
        assert state_of(other) == "finalized"
        assert winners(game, final_seasons).count("ben") == 2
    eventually(lambda: winners(game, final_seasons) == ["ben"] * 5)


def test_season_that_is_busy_holds_up_no_other_part(game, final_seasons, workers):
    oldest = Season.objects.get(mode__game__slug=game.id, mode__slug=LEVELS[0], slug="S0")
    with locks.try_job(locks.Job.RECOUNT, oldest.id) as is_busy:
        assert is_busy
        later_parts = moderation_tasks.recount_final_seasons
        with no_writer(workers), workers.paused(later_parts, tasks.finalize):
            decide(game, "ban", playerId="ava", correctFinal=True)
            erase_ava(game)  # It must not save her places.
        eventually(lambda: winners(game, final_seasons) == [None] + ["ben"] * 4)
    eventually(lambda: winners(game, final_seasons) == ["ben"] * 5)


@contextmanager
def later_parts_waiting(game, workers):
    """Afterwards it waits for those parts, and for the revisions that they ask for."""
    with no_writer(workers), workers.paused(moderation_tasks.recount_final_seasons):
        yield
    for owed in (FinalRecount, FinalizeRequest):
        own = owed.objects.filter(season__mode__game__slug=game.id)
        eventually(lambda own=own: not own.exists())


def test_revision_settles_the_part_that_its_season_is_owed(game, final_seasons, workers):
    """Otherwise that part would take in an undo that was to leave final seasons alone."""
    oldest = final_seasons[0]
    with later_parts_waiting(game, workers):
        ban = decide(game, "ban", playerId="ava", correctFinal=True)
        body_of(game.call("POST", f"{oldest}/revisions", {"reason": "a test"}), 201, 202)
        eventually(lambda: winners(game, [oldest]) == ["ben"])
        undo(game, ban)
    assert winners(game, [oldest]) == ["ben"]


def test_erasure_does_not_lift_a_ban_that_an_undo_restored(game, final_seasons, workers):
    decide(game, "ban", playerId="ava")
    unban = decide(game, "unban", playerId="ava")
    with later_parts_waiting(game, workers):
        undo(game, unban, correctFinal=True)
        erase_ava(game)
    assert winners(game, final_seasons) == ["ben"] * 5


def grant_ids(game, paths):
    return [each["grantId"] for path in paths for each in game.get(f"{path}/rewards")["rewards"]]


def test_unban_puts_back_a_player_who_is_erased_before_its_later_parts(
    game, final_seasons, workers
):
    first_grants = grant_ids(game, final_seasons)
    with later_parts_waiting(game, workers):
        decide(game, "ban", playerId="ava", correctFinal=True)
    with later_parts_waiting(game, workers):
        decide(game, "unban", playerId="ava", correctFinal=True)
        erase(game, "ava")
        skipped.forget_settled_places()
        owed = OwedPlace.objects.filter(player__game__slug=game.id)
        assert owed.count() == 3
    assert winners(game, final_seasons) == [None] * 5
    assert grant_ids(game, final_seasons) == first_grants
    eventually(lambda: tasks.shrink_seasons() or not owed.exists())
    for path in final_seasons:
        assert scores(game.get(f"{path}/results", scope="country-DE")) == [(None, 9), ("ben", 1)]


@pytest.mark.parametrize("is_erased_first", [False, True])
def test_revision_is_the_same_on_either_side_of_an_erasure(game, workers, is_erased_first):
    """Ava was never in the results, moved after the season, and comes back as a new player."""
    start_season(game, [{"id": "gold", "toRank": 1}], policy="cumulative", countryBoards=True)
    for player_id, score in [("ava", 9), ("ben", 1)]:
        game.submit(player_id, score, country="DE")
    decide(game, "ban", playerId="ava")
    game.show(game.event("ava", 100))
    end_season(game)
    game.player("ava", country="FR")
    decide(game, "unban", playerId="ava")
    winner = Winner.of(Player.objects.get(game__slug=game.id, external_id="ava"))
    with workers.paused(tasks.finalize) if is_erased_first else nullcontext():
        assert game.call("POST", f"{SEASON}/revisions", {"reason": "a test"}).is_success
        if not is_erased_first:
            eventually(lambda: winners(game, [SEASON]) == ["ava"])
        erase_ava(game)
        game.player("ava")
    eventually(lambda: winners(game, [SEASON]) == [None])
    for scope in ("global", "country-DE"):
        assert scores(game.get(f"{SEASON}/results", scope=scope)) == [(None, 9), ("ben", 1)]
    revision = Revision.objects.get(season__mode__game__slug=game.id, number=2)
    assert grant_ids(game, [SEASON]) == [grant_id(revision, "global", "gold", winner)]
    eventually(lambda: Season.objects.get(id=revision.season_id).has_erasures)


def test_undone_ban_takes_no_place_from_an_erased_player(game, final_seasons, workers):
    ban = decide(game, "ban", playerId="ava")
    erase(game, "ava")
    with later_parts_waiting(game, workers):
        undo(game, ban, correctFinal=True)
    assert winners(game, final_seasons) == [None] * 5


def test_mode_is_deleted_while_a_ban_owes_it_a_part(game, final_seasons, workers):
    context, asked = context_and_ban(game, "ava")
    asked.correct_final = True
    last = Mode.objects.get(game__slug=game.id, slug=LEVELS[2])

    def delete():
        with closing(connection):
            deletion.delete_mode(audit.COMMAND_LINE, last.id, last.slug)

    with (
        mock.patch.object(corrections, "MODES_AT_ONCE", 1),
        later_parts_waiting(game, workers),
        ThreadPoolExecutor(1) as pool,
        own_connection() as other,
    ):
        with transaction.atomic():
            assert last.id in deciding.decide(context, asked).correction.later_modes
            deleting = pool.submit(delete)
            waiting = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
            eventually(lambda: deleting.done() or other.execute(waiting).rowcount)
        deleting.result()
    assert winners(game, final_seasons[:4]) == ["ben"] * 4


def test_ban_that_is_carried_over_is_finished_before_its_undo(game, final_seasons, workers):
    """The old database had corrected every season before an undo that left them alone."""
    now, row = datetime.now(UTC), Game.objects.get(slug=game.id)
    shared = {"id": 1, "actor": "manager", "reason": "a test", "player_id": "ava"}
    shared |= dict.fromkeys(["bulk_id", "event_id", "undone_action", "undone_corrected_final"])
    ban, undone = (
        SimpleNamespace(**shared, action=action, effect=effect, created_at=at, latest_at=at)
        for action, effect, at in [
            ("ban", {"correct_final": True}, now - timedelta(seconds=1)),
            ("undo", {}, now),
        ]
    )
    undone.undone_at = ban.created_at
    carrying = SimpleNamespace(game=row, secret=bytes(row.secret), outcome=CarryReport())
    with later_parts_waiting(game, workers):
        for old in (ban, undone):
            carried_decisions._take(carrying, old)
    assert winners(game, final_seasons) == ["ben"] * 5


def test_erasure_reaches_every_part(game, small_parts):
    add_levels(game, LEVELS, "many-modes-to-erase", "ben")
    start_season(game)
    game.submit("many-modes-to-erase", 9, playerName="many-modes-to-erase")
    end_season(game)
    erase(game, "many-modes-to-erase")
    eventually(lambda: not traces("many-modes-to-erase"))
    assert [ids(game.top(level)) for level in LEVELS] == [["ben"]] * len(LEVELS)
    assert game.top("solo:S7")["playerCount"] == 1
