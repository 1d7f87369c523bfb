"""A mode's checks. Each event is checked once, on its way from the inbox to the boards."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Protocol

from boards import names
from boards.ranking import scores
from boards.rules.rulebook import Rulebook
from foundation.stores.postgres import Statements, as_json
from scoring.applying.holds import NewHold

sql = Statements(__file__)

MINUTE = timedelta(minutes=1)
# A hold says how many events shared a minute. Counting stops about this far past the limit.
COUNTED_PAST_LIMIT = 500


class Checked(Protocol):
    @property
    def id(self) -> int: ...
    @property
    def player(self) -> int: ...
    @property
    def columns(self) -> list[int]: ...
    @property
    def achieved_at(self) -> datetime: ...


def failures(rulebook: Rulebook, events: Sequence[Checked]) -> dict[int, NewHold]:
    """Returns a hold by each failing event's row ID. If both checks fail, the score's wins."""
    holds = [*_too_frequent(rulebook, events), *_out_of_bounds(rulebook, events)]
    return {hold.event: hold for hold in holds}


def _out_of_bounds(rulebook: Rulebook, events: Sequence[Checked]) -> Iterator[NewHold]:
    low, high = rulebook.rules.checks.bounds()
    decimals = rulebook.rules.decimals
    for reason, limit, sign in (("score_too_low", low, -1), ("score_too_high", high, 1)):
        if limit is None:
            continue
        bound = sign * Decimal(f"{limit:f}e{decimals}")
        for each in events:
            if sign * each.columns[0] > bound:
                value = scores.as_text(each.columns[0], decimals)
                yield NewHold(each.id, each.player, reason, value, f"{limit:f}")


def _too_frequent(rulebook: Rulebook, events: Sequence[Checked]) -> Iterator[NewHold]:
    """An event fails if, with the events checked before it, it puts too many in any one minute.

    Minutes go by `achievedAt`, so sending results late or out of order does not evade the check.
    """
    limit = rulebook.rules.checks.max_events_per_minute
    if limit is not None and events:
        last = max(each.id for each in events)
        yield from _over_limit(rulebook.mode_id, limit, events, sample_until=last)


def _over_limit(
    mode_id: int, limit: int, events: Sequence[Checked], sample_until: int | None
) -> Iterator[NewHold]:
    """A player who floods the mode is first judged by a sample of their latest events.

    More events could only add to a minute's count, so the player's other events are read only if an
    event passes against the sample.
    """
    by_player: dict[int, list[Checked]] = defaultdict(list)
    for each in events:
        by_player[each.player].append(each)
    # A live batch covers only a moment, so most players share one span of time to search. A player
    # with an older event gets a span of their own.
    newest = max(each.achieved_at for each in events)
    recent = newest - MINUTE
    apart = {each.player for each in events if each.achieved_at < recent}
    spans = [{"players": by_player.keys() - apart, "edges": _edges([recent, newest])}]
    for player in apart:
        own_times = [each.achieved_at for each in by_player[player]]
        spans.append({"players": {player}, "edges": _edges(own_times)})
    earliest = min(recent, *(each.achieved_at for each in events)) - MINUTE
    for player, row_ids, times, is_sample in sql(
        "busy_players",
        mode=mode_id,
        limit=limit,
        spans=as_json(spans),
        skew=names.MAX_CLOCK_SKEW,
        since=earliest - names.MAX_CLOCK_SKEW,
        kept=limit + COUNTED_PAST_LIMIT + max(map(len, by_player.values())),
        sample_until=sample_until,
    ):
        own = sorted((each.id, each.achieved_at) for each in by_player[player])
        in_hand = {row_id for row_id, _ in own}
        seen = sorted(
            at for row_id, at in zip(row_ids, times, strict=True) if row_id not in in_hand
        )
        holds = []
        for row_id, at in own:
            insort(seen, at)
            if (most := _fullest_minute(seen, at, limit)) > limit:
                holds.append(NewHold(row_id, player, "too_many_events", str(most), str(limit)))
        if is_sample and len(holds) < len(own):
            yield from _over_limit(mode_id, limit, by_player[player], sample_until=None)
        else:
            yield from holds


def _edges(times: list[datetime]) -> list[datetime]:
    """The start and the end of each stretch that is within a minute of any of the times."""
    edges: list[datetime] = []
    for at in sorted(times):
        if edges and at - MINUTE <= edges[-1]:
            edges[-1] = at + MINUTE
        else:
            edges += [at - MINUTE, at + MINUTE]
    return edges


def _fullest_minute(times: list[datetime], at: datetime, limit: int) -> int:
    """How many of the sorted times share a minute with `at`, or some count above the limit."""
    most = 0
    for start in range(bisect_right(times, at - MINUTE), bisect_left(times, at) + 1):
        most = max(most, bisect_left(times, times[start] + MINUTE) - start)
        if most > limit or len(times) - start <= limit:
            break
    return most
