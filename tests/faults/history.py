"""What a run did and saw. Times are seconds on this machine's clock, which PostgreSQL shares."""

import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from tests.model.reference import Ban, Event, Game

BANNED_FROM = datetime(2021, 1, 1, tzinfo=UTC)  # After every event, and before now.


class Ack(NamedTuple):
    at: float
    is_new: bool = False  # An event was not a duplicate, or a decision got another ID.


@dataclass(eq=False)
class Step:
    """An event or a decision. A player's next is sent only with it or after it is acknowledged."""

    player: str
    action: str  # submit, invalidate, undo, ban or unban
    event: Event | None = None
    undoes: "Step | None" = field(default=None, repr=False)
    sent_at: float = math.inf  # When the first attempt began.
    acks: list[Ack] = field(default_factory=list)
    # An event that was made to fail need not show until it has been retried.
    excused_until: float = 0
    decision_id: int | None = None

    def play(self, game: Game):
        match self.action:
            case "submit":
                game.events.append(self.event)
            case "invalidate":
                game.ruled[self.event.id] = "rejected"
            case "undo":
                del game.ruled[self.undoes.event.id]
            case "ban":
                game.bans.append(Ban(self.player, BANNED_FROM, None))
            case "unban":  # No event is dated within a ban, so one that has ended leaves no mark.
                game.bans[:] = [ban for ban in game.bans if ban.player != self.player]


class Entry(NamedTuple):
    rank: int
    player: str
    columns: tuple
    at: datetime

    @classmethod
    def of(cls, shown):
        """From the API's JSON or the model's."""
        at = shown["achievedAt"]
        at = datetime.fromisoformat(at) if isinstance(at, str) else at
        columns = (shown["score"], *shown.get("tiebreaks", ()))
        return cls(shown["rank"], shown["playerId"], columns, at)


@dataclass
class Answer:
    """A run of neighbouring entries that one version of a board was said to hold."""

    kind: str  # top, rank, estimate, around, friend, waited or live
    board: tuple
    asked_at: float | None  # None for a message that was pushed.
    answered_at: float
    version: int
    player_count: int
    entries: list[Entry]
    as_of: float | None = None
    stale: bool | None = None
    player: str | None = None  # Whose rank or neighbours were asked for.
    reach: int = 0  # The limit of a top page, or the radius.
    includes: int = 0  # A waited submit must show this many of its player's steps.
    error_bound: int = 0  # The most by which its one entry's rank may be off.
    is_fallback: bool = False

    @classmethod
    def of(cls, kind, board, asked_at, answered_at, body, **asked):
        shown = body["entries"] if "entries" in body else filter(None, [body["entry"]])
        return cls(
            kind,
            board,
            asked_at,
            answered_at,
            body["rankingVersion"],
            body["playerCount"],
            [Entry.of(each) for each in shown],
            datetime.fromisoformat(body["asOf"]).timestamp(),
            body["stale"],
            error_bound=body.get("errorBound", 0),
            is_fallback=body.get("fallback", False),
            **asked,
        )


class Read(NamedTuple):
    """One attempt by a reader."""

    board: tuple
    asked_at: float
    ended_at: float
    is_answered: bool
    needs_index: bool = True  # If the board is large.


class Episode(NamedTuple):
    names: list[str]
    began_at: float
    ended_at: float
    fresh_at: float


class Restore(NamedTuple):
    backup_began_at: float
    at: float

    def may_have_lost(self, ack: Ack):
        return self.backup_began_at <= ack.at <= self.at


@dataclass
class Alteration:
    mode: str
    player: str
    at: float
    repaired_at: float = math.inf


class Violation(NamedTuple):
    rule: str
    evidence: str
    at: float = math.inf


@dataclass
class History:
    steps: dict[str, list[Step]] = field(default_factory=dict)  # By player, in order.
    # Events that were applied before the first read, each its player's only one.
    crowd: list[Event] = field(default_factory=list)
    flood: list[Event] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    episodes: list[Episode] = field(default_factory=list)
    restores: list[Restore] = field(default_factory=list)
    alterations: list[Alteration] = field(default_factory=list)
    # Those that need no model to see, such as a 500.
    violations: list[Violation] = field(default_factory=list)
    refusals: Counter = field(default_factory=Counter)

    def add(self, step: Step) -> Step:
        self.steps.setdefault(step.player, []).append(step)
        return step

    def parts_hurt(self, start, end):
        """The first word of each fault that had not been got over at some time between these."""
        during = [each for each in self.episodes if each.began_at <= end and start <= each.fresh_at]
        return {name.split()[0] for each in during for name in each.names}

    def all_steps(self):
        return [step for own in self.steps.values() for step in own]
