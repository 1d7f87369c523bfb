"""Finding a league's group or a team's roster, in public and in the console."""

import re
from html import unescape

import pytest

from boards.definition.leagues import League
from boards.models import Player
from boards.pages import formats, small_boards
from tests.boards.pages.markup import choices
from tests.console.staff import mode_row, rows_of
from tests.support.seasons import SEASON


@pytest.fixture
def war(game):
    """Ava and Ben are in the first group, and Cy in the second. All play for the Red Foxes."""
    league = {"tiers": ["bronze", "gold"], "groupSize": 2, "promote": 1}
    game.mode(public=True, teams={}, schedules=[{"every": "manual", "league": league}])
    game.put(SEASON, {"startsAt": "2026-10-01T00:00:00Z"})
    game.put("teams/red", {"name": "Red <Foxes>"})
    game.player("ben", visibility="private")
    game.fill([game.event(each, 5, teamId="red") for each in ("ava", "ben", "cy")], "solo:S7:teams")
    return f"{game.id}:solo:S7"


def leads(html):
    listed = "".join(re.findall('<ul class="leads">(.*?)</ul>', html))
    links = re.findall(r'href="\./([^"]+)">(.*?)</a>', listed)
    return {unescape(re.sub("<.*?>", "", text)): link for link, text in links}


def test_visitor_is_led_between_a_player_their_group_and_their_team(game, stranger, war):
    def page(address):
        return stranger.get(f"/boards/{address}").text

    assert leads(page(f"{war}?player=cy")) == {
        "League bronze, group 2": f"{war}:league-bronze-2?player=cy",
        "Team Red <Foxes>": f"{war}:team-red?player=cy",
    }
    assert leads(page(f"{war}?player=ben")) == {}
    assert leads(page(f"{war}:teams?player=red")) == {"Members of Red <Foxes>": f"{war}:team-red"}
    assert "Red &lt;Foxes&gt;" in page(f"{war}:team-red")
    first_group = page(f"{war}:league-bronze-1?player=cy")
    assert leads(first_group) == {"Look on the global board": f"{war}?player=cy#find"}
    assert choices(page(f"{war}:league-bronze-1"))[f"{war}:league-bronze-2"] == "bronze, group 2"
    game.put("teams/blue", {"name": "Unannounced"})
    assert "Unannounced" not in page(f"{war}:team-blue")


def test_staff_reach_groups_and_rosters_though_no_list_holds_them(game, sign_in, war):
    moderator, mode = sign_in(group="Moderators"), mode_row(game)
    listed = rows_of(moderator.read("boards/board/", game=game.id))
    assert [row.split()[0] for row in listed] == [f"{war}:global", f"{war}:teams"]
    season = moderator.read(f"boards/season/{mode.seasons.get().id}/")
    assert rows_of(season, "league") == ["gold 0", "bronze 2 First group"]
    player = f"boards/player/{Player.objects.get(game=mode.game, external_id='ben').id}/"
    for page in (moderator.read(f"boards/board/{war}/", player="ben"), moderator.read(player)):
        assert f"{war}:league-bronze-1/?player=ben" in page
        assert f"{war}:team-red/?player=ben" in page
    effect = moderator.submit(f"{player}decide/", action="ban", effect_alone="1").text
    assert effect.count("Their team") == 1


def test_only_the_first_and_the_nearby_groups_are_offered():
    offered = small_boards.groups_near("league-tin-19998", {"gold": 0, "iron": 3, "tin": 20_000})
    assert offered == ["league-iron-1", *(f"league-tin-{n}" for n in (1, *range(19993, 20001)))]


@pytest.mark.parametrize(
    ("scope", "said"),
    [
        ("league-tin-1", "At the season's end, a full group sends 10 up."),
        ("league-iron-1", "At the season's end, a full group sends 10 up and 1 down."),
        ("league-gold-1", "At the season's end, a full group sends 1 down."),
        ("global", ""),
    ],
)
def test_nobody_is_promised_a_move_past_the_last_tier(scope, said):
    assert (
        formats.promotion_notice(League(["tin", "iron", "gold"], promote=10, relegate=1), scope)
        == said
    )
