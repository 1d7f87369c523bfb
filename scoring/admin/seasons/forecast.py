"""What finalizing would write, if it ran now."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from asgiref.sync import async_to_sync
from django.db import transaction

from boards import names
from boards.access.authentication import Caller
from boards.admin.kit import staff
from boards.admin.kit.lists import PAGE_ROWS
from boards.models import Revision, Season
from boards.ranking import scores
from boards.reads import top
from boards.reads.address import Address
from boards.reads.cuts import FromPlace
from boards.reads.entries import Entry
from boards.reads.readable import readable
from boards.results import expected_awards, rewards
from boards.results.revisions import ChangeAnswer
from boards.rules.definition import Tier
from boards.rules.rulebook import Period, Rulebook
from scoring import signals
from scoring.seasons.changes import foresee

WINNERS_PER_PRIZE = 5
LEADERS_SHOWN = 10
# Comparing sorts each board whole, and a page must not take minutes.
MAX_ENTRIES_COMPARED = 200_000
MAX_BOARDS_COMPARED = 250
MAX_PLAYERS_RECOUNTED = 200
MAX_PRIZES_SHOWN = 100  # A league has some in each of its groups.


class Prize(NamedTuple):
    award: rewards.Award
    reward: dict[str, Any]
    player_count: int


class Prizes(NamedTuple):
    first: list[Prize]
    prize_count: int
    grant_count: int
    is_exact: bool
    tiers_of_the_rest: Sequence[Tier]  # So that two are unequal if those not shown differ in kind.


class Winners(NamedTuple):
    """The first few of those who would get a prize, or the leaders if there is none to get."""

    prize: Prize | None
    board_id: str
    entries: list[Entry]
    more_count: int


class Difference(NamedTuple):
    changes: list[ChangeAnswer]  # The first page of them.
    change_count: int
    scopes_left_out: list[str]


def prizes(book: Rulebook, season: Season, tiers: Sequence[Tier]) -> Prizes:
    rows = season.boards.values_list("scope", "id", "player_count")
    boards = {scope: (board_id, count) for scope, board_id, count in rows}
    awards, is_exact = expected_awards.expected(book, Period.of(season), tiers, boards)
    return _prizes(awards, tiers, len(awards), sum(map(len, awards)), is_exact)


def fixed_prizes(revision: Revision) -> Prizes:
    payout = rewards.Payout(revision)
    awards = payout.first_awards(MAX_PRIZES_SHOWN)
    return _prizes(awards, fixed_tiers(revision), payout.award_count, payout.grant_count)


def fixed_tiers(revision: Revision) -> list[Tier]:
    return msgspec.convert(revision.tiers, list[Tier])


def winners(book: Rulebook, season: Season, won: list[Prize], now: datetime) -> list[Winners]:
    # The reads' connections and caches belong to the server's loop, where this runs them.
    reader = staff.reader(season.mode.game)
    return async_to_sync(_winners)(book, Period.of(season), reader, won, now)


def open_cases(book: Rulebook, groups: list[Winners]) -> dict[str, int]:
    """By player ID, a case for each winner shown whose reward would be withheld."""
    player_ids = {
        entry.player_id
        for group in groups
        if group.prize and group.prize.award.scope != names.TEAMS
        for entry in group.entries
    }
    answers: list[Any] = signals.showing_winners.send(
        None, game_id=book.game_id, player_ids=player_ids
    )
    return {player_id: case_id for _, cases in answers for player_id, case_id in cases.items()}


@contextmanager
def decisions_taken_in(season: Season) -> Iterator[int]:
    """Inside it, the standings are as a revision would make them. All is then rolled back.

    It gives the number of players whose decisions it had no time for.
    """
    with transaction.atomic():
        answers: list[Any] = signals.revising.send(None, season=season, limit=MAX_PLAYERS_RECOUNTED)
        yield sum(left_out for _, left_out in answers)
        transaction.set_rollback(True)


def difference(
    book: Rulebook, season: Season, before: Revision, tiers: Sequence[Tier]
) -> Difference:
    """The standings and tiers against a revision, on as many boards as there is time for."""
    changes: list[ChangeAnswer] = []
    change_count, left_out, allowance = 0, [], MAX_ENTRIES_COMPARED
    compared: dict[str, tuple[int, int]] = {}
    for board in season.boards.order_by("-player_count", "id"):
        if board.player_count > allowance or len(compared) == MAX_BOARDS_COMPARED:
            left_out.append(board.scope)
            continue
        allowance -= board.player_count
        compared[board.scope] = board.id, board.player_count
    awards = rewards.resolve(tiers, compared, book.rules.ranking)
    for scope, (board_id, _) in compared.items():
        rows = foresee(board_id, before, awards, PAGE_ROWS)
        change_count += rows[0][0] if rows else 0
        for _, stored_id, rank, previous_rank, units, previous_units, tier, previous_tier in rows:
            player_id, team_id = names.player_or_team(stored_id)
            shown = [
                None if each is None else scores.as_text(each, book.rules.decimals)
                for each in (units, previous_units)
            ]
            changes.append(
                ChangeAnswer(
                    scope,
                    player_id,
                    rank,
                    previous_rank,
                    shown[0],
                    shown[1],
                    tier,
                    previous_tier,
                    team_id,
                )
            )
    return Difference(changes[:PAGE_ROWS], change_count, left_out)


def _prizes(
    awards: Sequence[rewards.Award],
    tiers: Sequence[Tier],
    count: int,
    grant_count: int,
    is_exact: bool = True,
) -> Prizes:
    by_tier = {tier.id: tier.reward for tier in tiers}
    first = [Prize(each, by_tier[each.tier], len(each)) for each in awards[:MAX_PRIZES_SHOWN]]
    return Prizes(first, count, grant_count, is_exact, tiers if count > len(first) else [])


async def _winners(
    book: Rulebook, season: Period, reader: Caller, won: list[Prize], now: datetime
) -> list[Winners]:
    async def read(prize: Prize | None, scope: str, window: FromPlace) -> Winners:
        address = Address.of(book, season, scope)
        page = readable((await top.top(address, reader, window, now))[0])
        count = prize.player_count if prize else page.player_count
        return Winners(prize, address.board_id, page.entries, count - len(page.entries))

    if not won:
        return [await read(None, names.GLOBAL, FromPlace(1, LEADERS_SHOWN))]
    return [
        await read(
            prize,
            prize.award.scope,
            FromPlace(prize.award.first, min(prize.player_count, WINNERS_PER_PRIZE)),
        )
        for prize in won
    ]
