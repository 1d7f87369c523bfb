"""No page asks PostgreSQL more often because it has more to show."""

from unittest import mock

from django.db.backends.utils import CursorWrapper

from tests.console.staff import mode_row
from tests.support.seasons import SEASON

# Three more than each page makes. One more for each of its rows would be five to forty.
MOST_QUERIES = {
    "boards/board/?game={game}": 20,
    "boards/board/{game}:solo:S7/?player=p0": 22,
    "boards/season/?game={game}": 19,
    "boards/season/{season}/": 23,
    "boards/season/{season}/entrants/": 15,
    "moderation/case/?game={game}": 19,
    "scoring/event/?game={game}": 17,
    "../boards/{game}:solo:S7?player=p0": 6,
}


def queries_for(client, path):
    """The fewest of two visits, since a cache may have run out before either."""
    counts = []
    for _ in range(2):
        with mock.patch.object(
            CursorWrapper, "_execute", autospec=True, side_effect=CursorWrapper._execute
        ) as execute:
            client.read(path)
        counts.append(execute.call_count)
    return min(counts)


def test_pages_full_of_groups_teams_entrants_and_cases_make_few_queries(manager, game, workers):
    league = {"tiers": ["tin", "iron", "gold"], "groupSize": 2, "promote": 1}
    rules = {"teams": {}, "countryBoards": True, "public": True, "checks": {"maxScore": 100}}
    game.mode(schedules=[{"every": "manual", "league": league}], **rules)
    game.put(SEASON, {"startsAt": "2026-10-01T00:00:00Z", "maxAttempts": 5})
    countries = ["DE", "FR", "JP", "BR", "US"]
    game.fill(
        [
            game.event(f"p{n}", score, teamId=f"t{n}", country=countries[n % 5])
            for n in range(20)
            for score in (n, 1000)
        ],
        "solo:S7",
    )
    parts = {"game": game.id, "season": mode_row(game).seasons.get().id}
    with workers.paused():
        counts = {page: queries_for(manager, page.format_map(parts)) for page in MOST_QUERIES}
    assert {page: count for page, count in counts.items() if count > MOST_QUERIES[page]} == {}
