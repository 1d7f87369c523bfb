"""Whether a board was ever as an answer shows it.

A player's steps are taken in order, so their entry is always the model's after some number of
them. An answer is true if a number can be chosen for every player, within what had been
acknowledged and what had been sent, that gives just its entries, ranks and count.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from itertools import accumulate, combinations, pairwise

from tests.faults.history import Answer, Entry, History, Step
from tests.faults.workload import MODES
from tests.model.reference import Game

PLACES = ("ahead", "behind", "unranked")


class Untrue(Exception):
    pass


def order_key(mode, player, columns, at):
    return MODES[mode].badness(columns), at, player.encode()


def model_board(history: History, board, others: Game | None = None) -> list[Entry]:
    """The crowd's entries among the others'. The model is too slow to take so many at once."""
    games = [others or Game(MODES)]
    for event in history.crowd:
        if event.mode == board[0]:
            games.append(Game(MODES))
            games[-1].receive(event)
    entries = [Entry.of(each) for game in games for each in game.board(*board).entries]
    entries.sort(key=lambda each: order_key(board[0], *each[1:]))
    return [each._replace(rank=rank) for rank, each in enumerate(entries, 1)]


def excused_players(history: History, answer: Answer):
    """The players whose entries had been altered by hand and were not yet shown repaired."""
    began = answer.as_of or answer.asked_at
    return {
        each.player
        for each in history.alterations
        if each.mode == answer.board[0]
        and each.at <= answer.answered_at
        and began <= each.repaired_at
    }


class Career:
    """One player on one board: `keys[n]` is their entry after n steps, or None if unranked."""

    def __init__(self, board, steps: list[Step], restores):
        game = Game(MODES)
        self.keys = [None]
        for step in steps:
            step.play(game)
            own = [Entry.of(each) for each in game.board(*board).entries]
            self.keys.append(order_key(board[0], *own[0][1:]) if own else None)
        self._sent = [step.sent_at for step in steps]
        # When the last event among the first n steps was sent. Decisions overtake the backlog.
        events = (step.sent_at if step.action == "submit" else 0 for step in steps)
        self.last_event_sent = list(accumulate(events, max, initial=0))
        self._owed = [
            list(accumulate((_owed_from(step, restores[:count]) for step in steps), max))
            for count in range(len(restores) + 1)
        ]

    def sent_by(self, moment):
        return bisect_right(self._sent, moment)

    def owed_by(self, moment, restore_count):
        return bisect_left(self._owed[restore_count], moment)


def _owed_from(step, restores):
    """The first acknowledgement that none of these restores took back."""
    kept = (ack.at for ack in step.acks if not any(each.may_have_lost(ack) for each in restores))
    return max(min(kept, default=math.inf), step.excused_until)


class BoardTruth:
    """Judges one board's answers, which must come in the order of their versions."""

    def __init__(self, history: History, board):
        self._history = history
        self._mode = board[0]
        self._careers = {
            player: Career(board, steps, history.restores)
            for player, steps in history.steps.items()
            if steps[0].event.mode == self._mode
        }
        entries = model_board(history, board)
        self._crowd = {each.player: order_key(self._mode, *each[1:]) for each in entries}
        self._crowd_keys = list(self._crowd.values())
        self._reached = Counter()  # How many of each player's steps earlier versions showed.
        self._restores_passed = 0

    def judge(self, answer: Answer):
        _check_window(answer)
        shown = {each.player: order_key(self._mode, *each[1:]) for each in answer.entries}
        if len(shown) < len(answer.entries) or any(a >= b for a, b in pairwise(shown.values())):
            raise Untrue("its entries are out of order, or a player is there twice")
        for player in shown.keys() - self._careers.keys():
            if shown[player] != self._crowd.get(player):
                raise Untrue(f"{player} never had that entry")
        known = dict(shown)
        if answer.player and not shown:
            if answer.player in self._crowd:
                raise Untrue(f"{answer.player} was never unranked")
            known[answer.player] = None
        excused = excused_players(self._history, answer)
        self._pass_restores(answer.version)

        # The oldest events are applied first, so one that shows vouches for all that were
        # acknowledged before it was sent.
        counts = self._step_counts(answer, known, excused, self._claimed(answer))
        vouched = [self._careers[player].last_event_sent[min(counts[player])] for player in counts]
        counts = self._step_counts(answer, known, excused, max([self._claimed(answer), *vouched]))
        self._check_places(answer, shown, counts, len(excused - shown.keys()))
        for player, possible in counts.items():
            self._reached[player] = min(possible)

    def _pass_restores(self, version):
        """A version is at least the clock in microseconds, so it tells which database made it."""
        passed = sum(each.at * 1e6 < version for each in self._history.restores)
        if passed > self._restores_passed:
            self._restores_passed = passed
            self._reached.clear()

    def _claimed(self, answer):
        """Its `asOf`, unless that speaks of a database that has since been replaced."""
        as_of = answer.as_of or 0
        is_void = any(as_of < each.at < answer.answered_at for each in self._history.restores)
        return 0 if is_void else as_of

    def _step_counts(self, answer, known, excused, moment):
        """For each player, the numbers of their steps that this version may have taken."""
        restore_count = sum(each.at < answer.answered_at for each in self._history.restores)
        counts = {}
        for player, career in self._careers.items():
            if player in excused:
                continue
            owed = career.owed_by(moment, restore_count)
            least = max(owed, self._reached[player], answer.includes * (player == answer.player))
            most = career.sent_by(answer.answered_at)
            counts[player] = [
                count
                for count in range(least, most + 1)
                if player not in known or career.keys[count] == known[player]
            ]
            if not counts[player]:
                fitting = [n for n, key in enumerate(career.keys) if key == known.get(player)]
                raise Untrue(
                    f"{player} must show {least} to {most} steps ({owed} acknowledged before "
                    f"{moment:.3f}, {self._reached[player]} shown by earlier versions), but is "
                    + (f"as after {fitting[-5:]}" if fitting else "as they never were")
                )
        return counts

    def _check_places(self, answer, shown, counts, excused_count):
        """Those not shown must be able to fill the ranks ahead and behind, and no others."""
        keys = list(shown.values())
        free = [set(PLACES)] * excused_count
        for player in counts.keys() - shown.keys():
            career = self._careers[player]
            free.append({_place(career.keys[count], keys) for count in counts[player]} - {None})
            if not free[-1]:
                raise Untrue(f"{player} is missing from among its entries")
        crowd_ahead = bisect_left(self._crowd_keys, keys[0]) if keys else 0
        crowd_through = bisect_right(self._crowd_keys, keys[-1]) if keys else 0
        if crowd_through - crowd_ahead != len(shown.keys() & self._crowd.keys()):
            raise Untrue("one of the crowd is missing from among its entries")
        said = answer.entries[0].rank - 1 if keys else 0
        least = max(said - answer.error_bound, crowd_ahead)
        for ahead in range(least, min(said + answer.error_bound, crowd_ahead + len(free)) + 1):
            behind = answer.player_count - ahead - len(keys)
            if _can_fill(free, ahead - crowd_ahead, behind - (len(self._crowd) - crowd_through)):
                return
        raise Untrue(f"the others cannot be {said} ahead of it, and the rest behind")


def _can_fill(free, ahead, behind):
    """Hall's condition: no set of places is left to more players than it has room for."""
    wanted = {"ahead": ahead, "behind": behind, "unranked": len(free) - ahead - behind}
    return all(
        sum(each <= set(places) for each in free) <= sum(map(wanted.get, places))
        for places in [*combinations(PLACES, 1), *combinations(PLACES, 2)]
    )


def _place(key, shown_keys):
    if key is None:
        return "unranked"
    if not shown_keys or key > shown_keys[-1]:
        return "behind"
    return "ahead" if key < shown_keys[0] else None


def _check_window(answer):
    middle = next((each.rank for each in answer.entries if each.player == answer.player), None)
    if answer.player is None:
        first, last = 1, answer.reach
    else:
        first, last = (middle - answer.reach, middle + answer.reach) if middle else (1, 0)
    wanted = range(max(first, 1), min(last, answer.player_count) + 1)
    if [each.rank for each in answer.entries] != list(wanted):
        raise Untrue(f"it should hold the ranks {wanted.start} to {wanted.stop - 1}")
