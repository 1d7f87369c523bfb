"""A kind of scope needs nothing but its own class. These two are made as CONTRIBUTING.md says."""

import json

import pytest

from boards.board_id import BoardId
from boards.models import Board
from boards.scopes.kind import ScopeKind, Source
from foundation.http.problems import Problem
from tests.scoring.history.conftest import drift_forgotten, prune  # noqa: F401
from tests.scoring.history.played import LONG_AGO, assert_sound, stored_ids
from tests.support.client import ANONYMOUS, body_of, problem_of, scores
from tests.support.commands import flowrank
from tests.support.moderating import decide
from tests.support.scopes import registered
from tests.support.seasons import SEASON, end_season, start_season
from tests.support.waiting import eventually


class Device(ScopeKind):
    name, prefix, source, reads_metadata = "device", "device-", Source.EVENT, True

    def scope_of_event(self, rules, team_id, metadata):
        return self.if_listed(rules, json.loads(metadata or "{}").get("device"))


class Region(ScopeKind):
    name, prefix, source, heading = "region", "region-", Source.PLAYER, "Regions"

    def scope_of_player(self, rules, who):
        return self.if_listed(rules, {"DE": "europe", "JP": "asia"}.get(who.country))

    def label(self, scope):
        return self.value_in(scope).title()


@pytest.fixture
def new_kinds(game):
    with registered(Device()), registered(Region()):
        yield
        # Later tests run workers and prunes on whatever is left, and would not know these kinds.
        body_of(game.call("DELETE", "modes/solo", confirm="solo"), 200, 202)


def scopes_in(board_ids):
    return [BoardId.parse(each).scope for each in board_ids]


def test_kind_taken_from_the_event_is_a_second_axis(game, new_kinds, prune):  # noqa: F811
    game.mode(policy="cumulative", scopes=["eu", "device-ps5", "device-pc"])
    on_ps5 = {"metadata": {"device": "ps5"}}
    answer = game.submit("ava", 1, LONG_AGO, scopeId="eu", **on_ps5)
    counted = scopes_in(each["boardId"] for each in answer["standings"])
    assert counted == ["global", "eu", "device-ps5"]
    game.submit("ava", 10, LONG_AGO, **on_ps5)
    game.submit("ava", 100, LONG_AGO, metadata={"device": "unlisted"})
    prune("--unarchived")
    assert not stored_ids(game)
    game.submit("ava", 1000, **on_ps5)
    game.submit("ava", 10000, eventId="cheat", **on_ps5)
    decide(game, "invalidate", eventId="cheat")
    game.settle("solo:all-time:device-ps5")
    totals = [scores(game.top(f"solo:all-time:{scope}")) for scope in counted]
    assert totals == [[("ava", 1111)], [("ava", 1)], [("ava", 1011)]]
    assert_sound(game)
    named = game.post(game.event("ava", 1, scopeId="device-ps5"))
    assert problem_of(named) == (422, "unknown_scope", "scopeId")
    changed = game.call("PUT", "modes/solo", {"scopes": ["eu", "device-ps5"]})
    assert problem_of(changed) == (409, "state_conflict", "scopes")
    game.put("modes/solo", {"scopes": ["device-pc", "device-ps5", "eu", "na"]})
    assert "fills device-ps5 by itself" in named.json()["detail"]
    assert changed.json()["detail"].startswith("The device- scopes cannot change")


def test_kind_that_mirrors_by_the_player_follows_them_and_pays(game, new_kinds):
    def on(region):
        return scores(game.top(f"solo:S7:region-{region}"))

    start_season(game, public=True)
    game.submit("ava", 5, country="DE")
    prize = {"id": "best", "toRank": 1, "scope": "region-asia"}
    regions = ["region-europe", "region-asia"]
    game.mode(scopes=regions, schedules=[{"every": "manual", "rewards": [prize]}])
    eventually(lambda: on("europe") == [("ava", 5)])
    game.player("ava", country="JP")
    eventually(lambda: (on("europe"), on("asia")) == ([], [("ava", 5)]))
    _, mirrored = game.submit("ava", 7, eventId="last")["standings"]
    assert (mirrored["boardId"], mirrored["previousScore"]) == (
        f"{game.id}:solo:S7:region-asia",
        5,
    )
    page = game.call("GET", f"/boards/{game.id}:solo", by=ANONYMOUS).text
    assert "Regions" in page and "Europe" in page
    end_season(game)
    assert flowrank("verify", f"{game.id}:solo:S7")[0] == 0
    (grant,) = game.get(f"{SEASON}/rewards")["rewards"]
    assert (grant["playerId"], grant["scopeId"]) == ("ava", "region-asia")
    skipped = decide(game, "invalidate", eventId="last")["skippedFinalBoards"]
    assert scopes_in(skipped) == ["global", "region-asia"]
    kinds = Board.objects.filter(season__mode__game__slug=game.id).values_list("kind", flat=True)
    assert sorted(kinds) == ["global", "region", "region"]


@pytest.mark.parametrize(
    ("written", "in_full"),
    [
        ("g:m", "g:m:current:global"),
        ("g:m:S7", "g:m:S7:global"),
        ("g:m:S7:eu", "g:m:S7:eu"),
        ("g:m:S7:league:a:b", "g:m:S7:league:a:b"),
        ("g", None),
        ("g:m:S7:eu:ava", None),
    ],
)
def test_board_id_is_read_and_written_in_full(written, in_full):
    if in_full:
        assert str(BoardId.parse(written)) == in_full
    else:
        with pytest.raises(Problem, match="game:mode"):
            BoardId.parse(written)
