"""The promises, held against a whole history."""

from collections import Counter, defaultdict
from itertools import zip_longest
from operator import attrgetter

from tests.faults.history import Answer, Entry, History, Violation
from tests.faults.truth import BoardTruth, Untrue, excused_players, model_board
from tests.faults.workload import MODES
from tests.model.reference import Game

STALE_AFTER_SECONDS = 2
# A pushed message does not say when it was made. It is taken to be at most this long on its way.
DELIVERY_SECONDS = 3

# Of the reads of a board that are owed an answer. A busy machine lets a few time out, and a lost
# bucket may be met after its board looked fresh.
MAX_REFUSED_SHARE, MAX_REFUSED_ANYWAY = 0.1, 2
LARGE_BOARD = ("total", "global")
# Faults in these parts excuse no refusal, and those in the next only the large board's exact ranks.
UNSEEN_BY_READERS = {"worker", "background", "beat", "failing"}
HURTING_THE_INDEX = {"redis", "cluster", "sentinel", "entry", "standing"}


def check(history: History) -> list[Violation]:
    found = [*history.violations, *_stored_twice(history), *_dishonest(history.answers)]
    found += _poor_fallbacks(history.answers)
    by_board = defaultdict(list)
    for answer in history.answers:
        by_board[answer.board].append(answer)
    for board, answers in by_board.items():
        found += _never_true(history, board, answers)
        found += _two_contents([each for each in answers if not excused_players(history, each)])
        found += _falling([each for each in answers if each.asked_at is not None])
    return found


def check_service(history: History) -> list[Violation]:
    """An install that says nothing says nothing untrue, so it must also have answered."""
    unheard = {"top", "rank", "around", "live"} - {answer.kind for answer in history.answers}
    found = [Violation("unavailable", f"no {kind} answer ever came") for kind in sorted(unheard)]
    for (when, board), reads in owed_reads(history).items():
        refused = [read for read in reads if not read.is_answered]
        if len(refused) > max(MAX_REFUSED_ANYWAY, MAX_REFUSED_SHARE * len(reads)):
            evidence = f"{len(refused)} of {len(reads)} reads of {board} {when} had no answer"
            found.append(Violation("unavailable", evidence, refused[0].asked_at))
    return found + list(_pushed_late(history))


def owed_reads(history: History):
    """Those that no fault excuses, by when they came and their board."""
    owed = defaultdict(list)
    for read in history.reads:
        hurt = history.parts_hurt(read.asked_at, read.ended_at)
        needs_index = read.board == LARGE_BOARD and read.needs_index
        harmless = UNSEEN_BY_READERS | (set() if needs_index else HURTING_THE_INDEX)
        if hurt <= harmless:
            owed["during faults" if hurt else "between faults", read.board].append(read)
    return owed


def check_end(history: History, boards: dict[tuple, list[Entry]], events: list[tuple[str, str]]):
    """Takes the boards, and each stored event's ID and status, once all has settled."""
    game = Game(MODES)
    game.events = list(history.flood)
    for step in history.all_steps():
        step.play(game)
    expected = Counter((event.id, game.status(event)) for event in game.events + history.crowd)
    for what, differing in [
        ("acknowledged but not stored so", expected - Counter(events)),
        ("stored but not sent so, or stored twice", Counter(events) - expected),
    ]:
        if differing:
            yield Violation("events differ", f"{differing.total()} {what}: {list(differing)[:5]}")
    for board, entries in boards.items():
        for served, right in zip_longest(entries, model_board(history, board, game)):
            if served != right:
                yield Violation("final board differs", f"{board} has {served}, the model {right}")
                break


def _stored_twice(history):
    """Only a restore from an older backup may make an acknowledged event or decision new again."""
    for step in history.all_steps():
        for place, ack in enumerate(step.acks):
            restores = [each for each in history.restores if each.at < ack.at]
            if ack.is_new and any(
                not any(each.may_have_lost(earlier) for each in restores)
                for earlier in step.acks[:place]
            ):
                yield Violation("lost or doubled", f"taken as new again: {step}", ack.at)


def _dishonest(answers):
    for answer in answers:
        if answer.as_of is None:
            continue
        if answer.as_of > answer.answered_at:
            yield _about(answer, "freshness overstated", "its asOf is in the future")
        elif (
            answer.asked_at is not None
            and not answer.stale
            and answer.asked_at - answer.as_of > STALE_AFTER_SECONDS
        ):
            yield _about(answer, "freshness overstated", "it is old, and does not say so")


def _poor_fallbacks(answers):
    for answer in answers:
        if answer.is_fallback and not answer.stale:
            yield _about(answer, "freshness overstated", "it is a fallback, and is not stale")
        is_wide = answer.error_bound > answer.player_count / 100
        if answer.is_fallback and answer.kind == "estimate" and is_wide:
            yield _about(answer, "bound too wide", "it is over 1% of the players")


def _pushed_late(history):
    """Only a web process that was itself hurt may have held a message back."""
    for answer in history.answers:
        if (
            answer.kind == "live"
            and not answer.stale
            and answer.answered_at - answer.as_of > STALE_AFTER_SECONDS + DELIVERY_SECONDS
            and "web" not in history.parts_hurt(answer.as_of, answer.answered_at)
        ):
            yield _about(answer, "freshness overstated", "it came old, and does not say so")


def _never_true(history, board, answers):
    truth = BoardTruth(history, board)
    for answer in sorted(answers, key=attrgetter("version", "answered_at")):
        try:
            truth.judge(answer)
        except Untrue as reason:
            yield _about(answer, "answer never true", reason)


def _two_contents(answers):
    said = {}
    for answer in answers:
        facts = {"playerCount": answer.player_count}
        if answer.player:
            facts[f"player {answer.player}"] = None
        for entry in answer.entries:
            facts[f"player {entry.player}"] = entry[1:]
            if not answer.error_bound:
                facts[f"rank of {entry.player}"] = facts[f"rank {entry.rank}"] = entry
        for about, fact in facts.items():
            if (earlier := said.setdefault((answer.version, about), fact)) != fact:
                yield _about(answer, "version with two contents", f"{about} was {earlier}")
                break


def _falling(answers):
    finished = sorted(answers, key=attrgetter("answered_at"), reverse=True)
    highest = None
    for answer in sorted(answers, key=attrgetter("asked_at")):
        while finished[-1].answered_at < answer.asked_at:
            earlier = finished.pop()
            if highest is None or earlier.version > highest.version:
                highest = earlier
        if highest and answer.version < highest.version:
            reason = f"{highest.version} had been answered at {highest.answered_at:.3f}"
            yield _about(answer, "version fell", reason)


def _about(answer: Answer, rule, reason):
    entries = [(each.rank, each.player, *each.columns) for each in answer.entries[:15]]
    shown = {name: value for name, value in vars(answer).items() if value is not None}
    return Violation(rule, f"{reason}: {shown | {'entries': entries}}", answer.answered_at)
