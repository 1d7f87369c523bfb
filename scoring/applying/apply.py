"""One transaction of a mode's writer: inbox items in, standings and outbox records out."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

from boards.models import Season
from boards.ranking import policies
from boards.ranking.ordering import Identity
from boards.ranking.policies import ScoreOverflow, Tally
from boards.rules.rulebook import Period, Rulebook, rulebooks
from leaderboard_site.stores.postgres import Statements, as_json
from scoring.applying import standings
from scoring.applying.standings import Change, Sheet, Stored
from scoring.indexing import outbox
from scoring.indexing.outbox import Head, Record
from scoring.models import Outcome, PreviousScores

sql = Statements(__file__)


class Item(NamedTuple):
    id: int
    player: int
    due_at: datetime
    is_awaited: bool
    player_id: str
    visibility: str
    country: str | None
    name: str | None
    # The rest is empty for an item that only asks for the player's entries to be drawn again.
    event_id: str | None
    columns: list[int]
    achieved_at: datetime
    seasons: list[str]
    scope: str | None


class Applied(NamedTuple):
    item_count: int
    records: list[tuple[Head, list[Record]]]


def apply_items(mode_id: int, limit: int) -> Applied:
    """Apply the oldest items of a mode. The caller is its writer, inside a transaction."""
    items = sorted(map(Item._make, sql("take", mode=mode_id, limit=limit)))
    books = rulebooks.current([mode_id]) if items else []
    if not books:  # The items of a deleted mode are dropped.
        return Applied(len(items), [])
    (book,) = books
    sheets = _load_sheets(book, items)
    previous = _count_events(book, items, sheets)
    earliest = {item.player: item for item in reversed(items)}
    changes: dict[tuple[Period, str], list[Change]] = defaultdict(list)
    for sheet in sheets.values():
        item = earliest[sheet.player]
        who = Identity(item.player_id, item.visibility, item.country, item.name)
        for change in sheet.changes(book, who, item.due_at):
            changes[change.season, change.scope].append(change)
    records = _save(book, changes, min(item.due_at for item in items)) if changes else []
    counted = Counter(
        sheets[item.player, slug].season.id for item in items for slug in item.seasons
    )
    if counted:
        sql("count_events", seasons=as_json(list(counted.items())))
    if previous:
        PreviousScores.objects.bulk_create(previous)
    return Applied(len(items), records)


def _load_sheets(book: Rulebook, items: list[Item]) -> dict[tuple[int, str], Sheet]:
    seasons = {slug for item in items for slug in item.seasons}
    redrawn = {item.player for item in items if item.event_id is None}
    known = book.stored
    if redrawn or not seasons <= known.keys():
        known = {row.slug: Period.of(row) for row in Season.objects.filter(mode_id=book.mode_id)}
        if not seasons <= book.stored.keys():
            rulebooks.forget(book.mode_id)
    sheets = {
        (item.player, slug): Sheet(known[slug], item.player)
        for item in items
        for slug in item.seasons
    }
    wanted: list[dict[str, int | None]] = [
        {"player": sheet.player, "season": sheet.season.id}
        for sheet in sheets.values()
        if sheet.player not in redrawn
    ]
    rows = sql("standings", wanted=as_json(wanted)) if wanted else []
    if redrawn:
        rows += sql("all_standings", mode=book.mode_id, players=as_json(redrawn))
    by_id = {season.id: season for season in known.values()}
    for player, season_id, scope, country, member, *tally in rows:
        season = by_id[season_id]
        if (player, season.slug) not in sheets:
            sheets[player, season.slug] = Sheet(season, player)
        sheets[player, season.slug].load(scope, Stored(Tally(*tally), country, member))
    return sheets


def _count_events(
    book: Rulebook, items: list[Item], sheets: dict[tuple[int, str], Sheet]
) -> list[PreviousScores]:
    previous, rejected = [], []
    for item in items:
        if item.event_id is None:
            continue
        own = [sheets[item.player, slug] for slug in item.seasons]
        if item.is_awaited:
            previous.append(PreviousScores(event_id=item.id, by_board=_scores_on(own)))
        event = policies.of_event(item.columns, item.achieved_at, item.event_id)
        try:
            standings.count(book, event, own, item.scope)
        except ScoreOverflow:
            rejected.append(Outcome(event_id=item.id, status="rejected", reason="score_overflow"))
    if rejected:
        Outcome.objects.bulk_create(rejected)
    return previous


def _scores_on(sheets: list[Sheet]) -> dict[str, int]:
    return {
        f"{sheet.season.slug}:{scope}": tally.columns[0]
        for sheet in sheets
        for scope, tally in sheet.tallies.items()
    }


def _save(
    book: Rulebook, changes: dict[tuple[Period, str], list[Change]], due_at: datetime
) -> list[tuple[Head, list[Record]]]:
    heads = outbox.open_boards(book, list(changes))
    written, removed, steps = [], [], []
    for (season, _), head, on_board in zip(changes, heads, changes.values(), strict=True):
        entries = []
        for change in on_board:
            row: dict[str, object] = {
                "player": change.player,
                "season": season.id,
                "board": head.id,
            }
            if change.new is None:
                removed.append(row)
            else:
                row["columns"], row["at"], row["event"], row["moved"] = change.new.tally
                row["country"], row["member"] = change.new.country, change.new.member
                written.append(row)
            old = change.old.member if change.old else b""
            new = change.new.member if change.new else b""
            if old != new:
                entries.append(outbox.Entry(change.player_id, new, bool(new) - bool(old)))
        if entries:
            steps.append((head, entries))
    if written:
        sql("write_standings", standings=as_json(written))
    if removed:
        sql("remove_standings", standings=as_json(removed))
    return outbox.append(steps, due_at)
