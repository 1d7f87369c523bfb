"""A mode's rules: one shape for the API, the console and the database."""

import functools
import json
import sys
import zoneinfo
from decimal import Decimal
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from boards import countries, metadata, names
from boards.ranking import index, scores
from boards.ranking.ordering import Ranking
from boards.rules import display
from boards.rules.display import Display
from boards.rules.leagues import League
from foundation.http import shapes
from foundation.http.problems import Problem, invalid
from foundation.http.shapes import Shape

MAX_COUNTED_MEMBERS = 100
MAX_WINDOW_SECONDS = 10 * 366 * 86400
MAX_REVIEW_TOP = 1000

Direction = Literal["asc", "desc"]
Every = Literal["day", "week", "month", "all-time", "manual"]
Rank = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Seconds = Annotated[int, Meta(ge=0, le=MAX_WINDOW_SECONDS)]


class Tiebreak(Shape):
    name: str
    order: Direction = "desc"


class Tier(Shape, omit_defaults=True):
    """From `fromRank` down to `toRank` or to `topPercent`. A player gets the first that fits."""

    id: str
    from_rank: Rank = 1
    to_rank: Rank | None = None
    top_percent: Annotated[float, Meta(gt=0, le=100)] | None = None
    scope: str = names.GLOBAL
    reward: dict[str, Any] = {}


class Schedule(Shape, omit_defaults=True):
    every: Every
    interval: Annotated[int, Meta(ge=1, le=1000)] = 1
    anchor: names.Time | None = None
    starts_at: names.Time | None = None
    finalize: Literal["auto", "manual"] | None = None
    review_top: Annotated[int, Meta(ge=0, le=MAX_REVIEW_TOP)] = 0
    rewards: Annotated[list[Tier], Meta(max_length=100)] = []
    league: League | None = None

    @property
    def repeats(self) -> bool:
        return self.every in ("day", "week", "month")


class Checks(Shape, omit_defaults=True):
    """An event that fails one is held for a moderator."""

    min_score: scores.SentNumber = None
    max_score: scores.SentNumber = None
    max_events_per_minute: Annotated[int, Meta(ge=1, le=100_000)] | None = None

    def bounds(self) -> tuple[Decimal | None, Decimal | None]:
        low, high = (
            None if each is None else Decimal(str(each))
            for each in (self.min_score, self.max_score)
        )
        return low, high


class Teams(Shape, omit_defaults=True):
    """Ranks teams by the sum of their members' standings, or of their `best` so many."""

    best: Annotated[int, Meta(ge=1, le=MAX_COUNTED_MEMBERS)] | None = None


class Rules(Shape):
    policy: Literal["highest", "fastest", "cumulative", "latest"]
    title: str = ""
    public: bool = False
    order: Direction = "desc"
    ranking: Ranking = "ordinal"
    decimals: Annotated[int, Meta(ge=0, le=scores.MAX_DECIMALS)] = 0
    tiebreaks: Annotated[list[Tiebreak], Meta(max_length=4)] = []
    display: Display = msgspec.field(default_factory=Display)
    schedules: Annotated[list[Schedule], Meta(min_length=1)] = msgspec.field(
        default_factory=lambda: [Schedule("month")]
    )
    time_zone: str = "UTC"
    late_window_seconds: Seconds = 3600
    review_window_seconds: Seconds = 86400
    archive_after_seconds: Seconds = 604800
    scopes: Annotated[list[str], Meta(max_length=1000)] = []
    country_boards: bool = False
    teams: Teams | None = None
    shards: Annotated[int, Meta(ge=1, le=index.MAX_SHARDS)] = 1
    checks: Checks = msgspec.field(default_factory=Checks)
    verification: Literal["none", "external"] = "none"

    @property
    def directions(self) -> list[Direction]:
        return [self.order, *(tiebreak.order for tiebreak in self.tiebreaks)]

    @property
    def counted_members(self) -> int | None:
        """Of a team. None is all of them."""
        return self.teams.best if self.teams else None

    @property
    def league(self) -> League | None:
        """At most one schedule has one."""
        return next((each.league for each in self.schedules if each.league), None)

    def columns(self, numbers: list[scores.Number]) -> list[int]:
        """A score and its tiebreaks as they are stored, if this mode takes them."""
        columns = [scores.to_units("score", numbers[0], self.decimals)]
        if self.policy == "fastest" and columns[0] <= 0:
            raise invalid("score", "must be above 0, as the mode's policy is fastest")
        if len(numbers) - 1 != len(self.tiebreaks):
            wanted = ", ".join(tiebreak.name for tiebreak in self.tiebreaks) or "none"
            detail = f"must have one value for each of the mode's columns: {wanted}"
            raise invalid("tiebreaks", detail)
        for place, number in enumerate(numbers[1:]):
            columns.append(scores.to_units(f"tiebreaks[{place}]", number, 0))
        return columns

    def has_scope(self, scope: str) -> bool:
        if scope == names.GLOBAL or scope in self.scopes:
            return True
        if self.teams and names.is_team_scope(scope):
            return True
        if names.is_country_scope(scope):
            return self.country_boards
        return any(each.league and each.league.has_group(scope) for each in self.schedules)

    def finalizes_by_itself(self, every: str) -> bool:
        schedule = self.schedule(every)
        default = "manual" if every == "manual" else "auto"
        return ((schedule and schedule.finalize) or default) == "auto"

    def schedule(self, every: str) -> Schedule | None:
        return next((schedule for schedule in self.schedules if schedule.every == every), None)


def revise(stored: dict[str, Any], changes: object) -> Rules:
    """The rules that result when `changes` is laid over `stored`, checked."""
    if not isinstance(changes, dict):
        raise Problem("invalid_request", "A mode's rules must be a JSON object.")
    if stored.get("policy") == "fastest":  # Its order was implied, not chosen.
        stored = stored | {"order": "desc"}
    rules = shapes.convert(stored | changes, Rules)
    if rules.policy == "fastest":
        rules.order = "asc"
    names.display_name("title", rules.title)
    _check_bounds(rules.checks)
    if rules.ranking == "dense" and rules.shards > 1:
        reason = "dense ranks do not add up over shards. Use competition or ordinal ranking"
        raise invalid("shards", f"must be 1 with dense ranking: {reason}")
    if rules.teams and rules.order == "asc" and not rules.teams.best:
        raise invalid("teams.best", "is needed where lower is better, or the smallest team wins")
    if rules.time_zone not in time_zones():
        raise invalid("timeZone", "must be an IANA name, such as UTC or Europe/Berlin")
    _check_distinct("tiebreaks", [names.slug("tiebreaks", each.name) for each in rules.tiebreaks])
    display.check(rules.display, [each.name for each in rules.tiebreaks])
    _check_distinct("scopes", [_own_scope(scope) for scope in rules.scopes])
    _check_distinct("schedules", [schedule.every for schedule in rules.schedules])
    for place, schedule in enumerate(rules.schedules):
        _check_schedule(f"schedules[{place}]", schedule)
        _check_league(f"schedules[{place}].league", schedule, rules)
        _check_rewards(f"schedules[{place}].rewards", schedule, rules)
    return rules


def to_json(rules: Rules) -> dict[str, Any]:
    stored: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(rules))
    return stored


@functools.cache
def time_zones() -> frozenset[str]:
    return frozenset(zoneinfo.available_timezones() - {"localtime"})


def _check_bounds(checks: Checks) -> None:
    checks.min_score = _storable_number("checks.minScore", checks.min_score)
    checks.max_score = _storable_number("checks.maxScore", checks.max_score)
    low, high = checks.bounds()
    if low is not None and high is not None and high < low:
        raise invalid("checks.maxScore", "must not be less than minScore")


def _storable_number(field: str, sent: object) -> int | float | str | None:
    """Rules are read back as doubles, so a fraction that one cannot hold is kept as text."""
    if sent is None:
        return None
    value = scores.parse(field, str(sent) if isinstance(sent, float) else sent)
    scores.to_units(field, int(value), 0)
    if isinstance(value, int):
        return value
    return float(value) if Decimal(str(float(value))) == value else str(value)


def _own_scope(scope: str) -> str:
    if scope in (names.GLOBAL, names.TEAMS) or scope.startswith(names.COUNTRY_PREFIX):
        raise invalid("scopes", f"cannot list {scope}: global, teams and country-… are built in")
    if scope == names.LEAGUE or not names.has_index(scope):
        raise invalid("scopes", f"cannot list {scope}: league, league-… and team-… are built in")
    return names.slug("scopes", scope)


def _check_distinct(field: str, values: list[str]) -> None:
    for place, value in enumerate(values):
        if value in values[:place]:
            raise invalid(field, f"lists {value} twice")


def _check_schedule(field: str, schedule: Schedule) -> None:
    if not schedule.repeats and (schedule.interval != 1 or schedule.anchor or schedule.starts_at):
        raise invalid(field, f"is {schedule.every}, so it takes no interval, anchor or startsAt")
    if schedule.starts_at:
        schedule.starts_at = names.time(f"{field}.startsAt", schedule.starts_at)
    if schedule.anchor:
        schedule.anchor = names.time(f"{field}.anchor", schedule.anchor)
    elif schedule.interval != 1:
        raise invalid(f"{field}.anchor", "is needed with an interval: give one season's start")


def _check_league(field: str, schedule: Schedule, rules: Rules) -> None:
    if schedule.league is None:
        return
    if schedule.every == "all-time":
        raise invalid(field, "would never roll over, since all-time has no end")
    if any(other.league for other in rules.schedules if other is not schedule):
        raise invalid(field, "cannot be on two schedules of a mode. Make a mode for each")
    schedule.league.check(field)


def _check_rewards(field: str, schedule: Schedule, rules: Rules) -> None:
    if schedule.rewards and schedule.every == "all-time":
        raise invalid(field, "would never be paid, since all-time has no end")
    _check_distinct(field, [tier.id for tier in schedule.rewards])
    for place, tier in enumerate(schedule.rewards):
        own = f"{field}[{place}]"
        names.slug(f"{own}.id", tier.id)
        if (tier.to_rank is None) == (tier.top_percent is None):
            raise invalid(own, "needs either toRank or topPercent")
        if tier.to_rank is not None and tier.to_rank < tier.from_rank:
            raise invalid(f"{own}.toRank", "must not be less than fromRank")
        if (scope := countries.standard_scope(tier.scope)) is None:
            raise invalid(f"{own}.scope", "must name a country by its ISO 3166-1 code")
        tier.scope = scope
        if tier.scope == names.LEAGUE or tier.scope.startswith(names.GROUP_PREFIX):
            if not (schedule.league and schedule.league.has_reward_scope(tier.scope)):
                raise invalid(f"{own}.scope", "must be league, or league- and a tier, of a league")
        elif not rules.has_scope(tier.scope):
            raise invalid(f"{own}.scope", "is not one of the mode's scopes")
        tier.scope = sys.intern(tier.scope)  # A default is left out only if it is the same object.
        tier.reward = _storable_reward(f"{own}.reward", tier.reward)


def _storable_reward(field: str, reward: dict[str, Any]) -> dict[str, Any]:
    """Rules are stored as jsonb and read back as doubles. Refuse what that would alter."""
    text, _ = metadata.checked(field, reward)
    stored: dict[str, Any] = json.loads(text)
    if "\\u0000" in text or shapes.decode(shapes.encode(stored)) != shapes.decode(text.encode()):
        raise invalid(field, "holds a NUL, or a number too precise to keep: send that as a string")
    return stored
