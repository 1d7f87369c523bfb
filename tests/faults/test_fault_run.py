"""A short fault run, and the checker shown histories that are true and then doctored."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest

from tests.faults import checker, safeguards, schedule
from tests.faults.__main__ import main
from tests.faults.history import (
    Ack,
    Alteration,
    Answer,
    Entry,
    Episode,
    History,
    Read,
    Restore,
    Step,
)
from tests.faults.workload import START
from tests.model.reference import Event

BOARD = ("total", "global")
SHORT_RUN = [
    "redis old snapshot",
    "redis keys evicted",
    "redis out of memory",
    "worker killed",
    "worker child paused",
    "web child killed",
    "postgres restored",
    "failing event",
    "standing altered",
]


@pytest.mark.long
def test_a_short_run_keeps_every_promise():
    assert main(["--seed", "1", "--faults", str(len(SHORT_RUN)), "--only", *SHORT_RUN]) == 0


@pytest.mark.long
def test_a_season_that_has_paid_pays_the_same_after_a_restore():
    assert main(["--faults", "1", "--only", "dump"]) == 0


def test_the_seed_decides_the_faults_and_every_kind_comes():
    def plan(seed):
        return schedule.episodes(random.Random(seed), schedule.FAULTS, 100)

    assert plan(1) == plan(1) != plan(2)
    names = [fault.name for episode in plan(1) for fault in episode]
    assert len(names) == 100
    assert set(names) == {fault.name for fault in schedule.FAULTS}


@pytest.mark.parametrize("name", safeguards.SAFEGUARDS)
def test_each_safeguard_is_still_where_it_is_cut_from(name):
    path, safeguard, _ = safeguards.SAFEGUARDS[name]
    assert (safeguards.PROJECT_ROOT / path).read_text().count(safeguard) == 1


@pytest.fixture
def history():
    """Totals: ann 5 at 10 s and 12 at 30 s; bob 8 at 20 s; cy 3 at 40 s; the crowd's one has 1."""
    history = History(crowd=[Event("crowd", "total", "crowd", (1,), START)])
    for at, player, score in [(10, "ann", 5), (20, "bob", 8), (30, "ann", 7), (40, "cy", 3)]:
        event = Event(f"at-{at}", "total", player, (score,), START)
        history.add(Step(player, "submit", event, sent_at=at, acks=[Ack(at + 1, is_new=True)]))
    return history


def entries(first_rank=1, **scores):
    ranked = enumerate(scores.items(), first_rank)
    return [Entry(rank, player, (score,), START) for rank, (player, score) in ranked]


def top(at, *, as_of=None, version=None, **scores):
    """A whole board, read at that time. It is stale if its `asOf` makes it so."""
    as_of = at - 1 if as_of is None else as_of
    shown = entries(**scores, crowd=1)
    version = (version or at) * 10**6
    return Answer(
        "top", BOARD, at, at + 0.1, version, len(shown), shown, as_of, at - as_of > 2, reach=10
    )


def rank(at, player, place, score, count):
    shown = entries(place, **{player: score}) if place else []
    return Answer("rank", BOARD, at, at + 0.1, at * 10**6, count, shown, at - 1, False, player)


def broken(history, *answers):
    history.answers = list(answers)
    return {violation.rule for violation in checker.check(history)}


def test_true_answers_pass_whether_fresh_or_behind(history):
    assert not broken(
        history,
        top(15, ann=5),
        rank(16, "bob", None, None, count=2),
        top(30.5, bob=8, ann=5),
        top(35, as_of=25, version=30.5, bob=8, ann=5),
        rank(45, "cy", 3, 3, count=4),
        rank(46, "crowd", 4, 1, count=4),
    )


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param(top(35, ann=19, bob=8), id="an event counted twice"),
        pytest.param(top(35, bob=8, ann=7), id="an earlier event lost"),
        pytest.param(top(35, bob=8, ann=5), id="an event from before asOf missing"),
        pytest.param(top(25, ann=12, bob=8), id="an event not yet sent"),
        pytest.param(top(35, ann=12), id="a player missing"),
        pytest.param(top(35, bob=8, ann=12), id="out of order"),
        pytest.param(top(35, ann=12, bob=8, dee=2), id="a stranger"),
        pytest.param(top(35, as_of=15, ann=12), id="entries that never stood together"),
        pytest.param(rank(45, "cy", 2, 3, count=4), id="a wrong rank"),
        pytest.param(rank(45, "cy", 3, 3, count=5), id="a wrong count"),
        pytest.param(rank(45, "cy", None, None, count=4), id="wrongly unranked"),
        pytest.param(replace(top(15, ann=5), entries=entries(ann=5)), id="a page cut short"),
        pytest.param(
            replace(rank(30.5, "ann", 2, 5, count=3), includes=2), id="a waited event missing"
        ),
        pytest.param(
            replace(
                rank(15, "ann", 1, 5, count=2),
                entries=[Entry(1, "ann", (5,), START + timedelta(1))],
            ),
            id="a wrong time",
        ),
    ],
)
def test_an_answer_that_was_never_true_is_caught(history, answer):
    assert broken(history, answer) == {"answer never true"}


def test_an_estimate_must_be_within_its_bound_and_a_fallbacks_bound_narrow(history):
    off_by_two = replace(rank(45, "cy", 1, 3, count=4), kind="estimate", stale=True)
    assert not broken(history, replace(off_by_two, error_bound=2), rank(45, "cy", 3, 3, count=4))
    assert broken(history, replace(off_by_two, error_bound=1)) == {"answer never true"}
    wide = replace(off_by_two, error_bound=2, is_fallback=True)
    assert broken(history, wide) == {"bound too wide"}


def test_a_lost_index_excuses_no_read_that_can_do_without_it(history):
    history.episodes = [Episode(["redis flushed"], 10, 15, 30)]
    history.reads = [Read(BOARD, at, at + 0.1, False, needs_index=False) for at in range(11, 29)]
    assert unserved(history) == {"unavailable"}


def test_a_later_version_may_not_go_back(history):
    newer, older = top(33, as_of=25, ann=12, bob=8), top(35, as_of=25, bob=8, ann=5)
    assert broken(history, newer, older) == {"answer never true"}


def test_one_version_has_one_content(history):
    answers = top(25, bob=8, ann=5), top(35, version=25, ann=12, bob=8)
    assert broken(history, *answers) == {"version with two contents"}


def test_a_version_may_fall_only_between_reads_that_overlap(history):
    first, second = top(25, bob=8, ann=5), top(26, version=24, bob=8, ann=5)
    assert broken(history, first, second) == {"version fell"}
    assert not broken(history, first, replace(second, asked_at=25.05))


@pytest.mark.parametrize("change", [{"as_of": 22, "stale": False}, {"as_of": 28}])
def test_freshness_may_not_be_overstated(history, change):
    assert broken(history, replace(top(26, bob=8, ann=5), **change)) == {"freshness overstated"}


def unserved(history, *answers):
    kinds = ("top", "rank", "around", "live")
    history.answers = [*(replace(top(15, ann=5), kind=kind) for kind in kinds), *answers]
    return {violation.rule for violation in checker.check_service(history)}


def test_a_run_with_no_answers_fails(history):
    assert {each.rule for each in checker.check_service(history)} == {"unavailable"}
    assert not unserved(history)


@pytest.mark.parametrize(
    ("faults", "board", "is_excused"),
    [
        ([], BOARD, False),
        (["worker killed"], BOARD, False),
        (["redis flushed"], ("best", "global"), False),
        (["redis flushed"], BOARD, True),
        (["cluster node killed"], ("best", "global"), False),
        (["cluster node killed"], BOARD, True),
        (["sentinel all paused"], ("best", "global"), False),
        (["worker killed", "web paused"], ("best", "global"), True),
    ],
)
def test_refused_reads_fail_a_run_unless_a_fault_excuses_them(history, faults, board, is_excused):
    history.episodes = [Episode(["web killed"], 1, 2, 3), Episode(faults, 10, 15, 30)]
    history.reads = [Read(board, at, at + 0.1, is_answered=at < 20) for at in range(11, 29)]
    assert unserved(history) == (set() if is_excused else {"unavailable"})


def test_an_old_live_message_must_say_so_unless_its_sender_was_paused(history):
    old = replace(top(30, as_of=22, bob=8, ann=5), kind="live", asked_at=None)
    assert not unserved(history, old)
    assert unserved(history, replace(old, stale=False)) == {"freshness overstated"}
    history.episodes = [Episode(["web paused"], 23, 29, 31)]
    assert not unserved(history, replace(old, stale=False))


def test_a_decision_must_show_once_it_is_acknowledged(history):
    history.add(Step("bob", "ban", sent_at=22, acks=[Ack(23)]))
    assert not broken(history, top(25, ann=5))
    assert broken(history, top(25, bob=8, ann=5)) == {"answer never true"}


def test_an_alteration_excuses_only_its_entry_and_only_until_repaired(history):
    history.alterations.append(Alteration("total", "ann", 22, repaired_at=26))
    assert not broken(history, top(25, ann=99, bob=8))
    assert broken(history, top(25, ann=99, bob=9)) == {"answer never true"}
    assert broken(history, top(28, ann=99, bob=8)) == {"answer never true"}


def test_a_restore_excuses_only_what_came_after_the_backup_until_it_is_sent_again(history):
    history.restores.append(Restore(backup_began_at=25, at=33))
    history.steps["ann"][1].acks.append(Ack(37, is_new=True))
    assert not broken(history, top(32.5, ann=12, bob=8), top(35, bob=8, ann=5))
    assert broken(history, top(35, ann=5)) == {"answer never true"}
    assert broken(history, top(39, bob=8, ann=5)) == {"answer never true"}
    history.steps["bob"][0].acks.append(Ack(37, is_new=True))
    assert broken(history) == {"lost or doubled"}


def test_the_end_must_equal_the_model(history):
    right = entries(ann=12, bob=8, cy=3, crowd=1)
    stored = [(name, "applied") for name in ("crowd", "at-10", "at-20", "at-30", "at-40")]

    def broken_at_end(board, events):
        return {each.rule for each in checker.check_end(history, {BOARD: board}, events)}

    assert not broken_at_end(right, stored)
    assert broken_at_end(right[:-1], stored) == {"final board differs"}
    assert broken_at_end(right, stored[1:]) == {"events differ"}
    assert broken_at_end(right, [*stored, stored[0]]) == {"events differ"}
