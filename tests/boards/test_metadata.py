"""An entry carries the metadata of the event that dates it."""

import csv
import io
import json
from decimal import Decimal

import pytest

from boards.models import OutboxRecord
from scoring.indexing import outbox
from tests.boards.test_export import export
from tests.moderation.calls import erase
from tests.support.client import ANONYMOUS, body_of
from tests.support.commands import flowrank
from tests.support.moderating import decide, undo
from tests.support.seasons import SEASON, end_season, start_season
from tests.support.stores import traces
from tests.support.waiting import eventually


def on_day(day):
    return f"2026-11-{day:02}T00:00:00Z"


def shown(answer):
    return [entry.get("metadata") for entry in answer["entries"]]


@pytest.mark.parametrize(("policy", "day"), [("highest", 1), ("cumulative", 2), ("latest", 3)])
def test_entry_has_the_metadata_of_the_event_that_dates_it(game, policy, day):
    game.mode(policy=policy)
    for each, score in [(2, 5), (3, 0), (1, 5)]:
        answer = game.submit("ava", score, on_day(each), metadata={"day": each})
    assert answer["standings"][0]["metadata"] == {"day": day}
    assert shown(game.top()) == shown(game.around("ava")) == [{"day": day}]


def test_numbers_stay_as_sent(game):
    game.mode()
    metadata = '{"lap":1.10,"seed":123456789012345678901234567890,"é":"\\u0000"}'
    event = json.dumps(game.event("ava", 1, metadata="?")).replace('"?"', metadata)
    body_of(game.call("POST", "/v1/scores", content=event), 202)
    eventually(lambda: f'"metadata":{metadata}' in game.read("solo", "top").text)


def test_hidden_players_metadata_shows_only_to_keys_and_themselves(game):
    game.mode(public=True)
    game.player("ava", visibility="friends")
    game.submit("ava", 1, metadata={"car": "red"})
    viewers = [None, game.token("ava"), game.token("ben"), ANONYMOUS]
    assert [shown(game.top(by=by)) for by in viewers] == [[{"car": "red"}]] * 2 + [[None]] * 2


def test_metadata_follows_decisions_renames_and_rebuilds(game):
    game.mode()
    game.submit("ava", 1)
    best = game.submit("ava", 9, metadata={"run": 2})["eventId"]
    invalidation = decide(game, "invalidate", eventId=best)
    eventually(lambda: shown(game.top()) == [None])
    undo(game, invalidation)
    decide(game, "correct", eventId=best, score=7)
    game.player("ava", name="Ava")
    eventually(lambda: game.top()["entries"][0]["name"] == "Ava")
    for command in ("verify", "rebuild"):
        assert flowrank(command, f"{game.id}:solo")[0] == 0
    (entry,) = game.top()["entries"]
    assert (entry["score"], entry["metadata"]) == (7, {"run": 2})


def test_final_results_keep_metadata_until_erasure_under_one_checksum(game, tmp_path):
    start_season(game)
    secret = {"replay": f"replay-of-{game.id}", "lap": 1.5}
    game.submit("ava", 2, metadata=secret)
    game.submit("ben", 1)
    end_season(game)
    assert flowrank("verify", f"{game.id}:solo:S7")[0] == 0
    before = game.get(f"{SEASON}/results")
    assert shown(before) == [secret, None]
    lines = export(game, tmp_path / "board.jsonl").splitlines()
    assert [json.loads(line)["metadata"] for line in lines] == [secret, None]
    first, second = csv.DictReader(io.StringIO(export(game, tmp_path / "board.csv")))
    assert (json.loads(first["metadata"]), second["metadata"]) == (secret, "")
    assert game.get("players/ava/export")["finalResults"][0]["metadata"] == secret
    assert traces(secret["replay"])

    erase(game, "ava")
    eventually(lambda: not traces(secret["replay"]))
    after = game.get(f"{SEASON}/results")
    assert (shown(after), after["checksum"]) == ([None, None], before["checksum"])


def test_correction_that_changes_only_metadata_revises_final_results(game):
    start_season(game)
    for run in (1, 2):
        game.submit("ava", 5, on_day(1), eventId=f"run-{run}", metadata={"run": run})
    end_season(game)
    assert shown(game.get(f"{SEASON}/results")) == [{"run": 1}]
    decide(game, "invalidate", eventId="run-1", correctFinal=True)
    eventually(lambda: shown(game.get(f"{SEASON}/results")) == [{"run": 2}])
    assert flowrank("verify", f"{game.id}:solo:S7")[0] == 0


def test_outbox_records_are_bounded_in_bytes(game):
    game.mode()
    game.fill([game.event(f"p{n}", n, metadata={"pad": "x" * 2000}) for n in range(200)])
    assert shown(game.top(limit=1000)) == [{"pad": "x" * 2000}] * 200
    records = OutboxRecord.objects.filter(board__season__mode__game__slug=game.id)
    assert max(len(each.changes) for each in records) < 1.01 * outbox.BYTES_PER_RECORD


def test_tiebreaks_that_a_double_would_round_also_come_as_text(game):
    game.mode(tiebreaks=[{"name": "a"}, {"name": "b"}], decimals=1)
    waited = game.submit("ava", 2, tiebreaks=[1, -(2**53) - 1])["standings"][0]
    game.submit("ben", 1, tiebreaks=[2**53, 0])
    ava, ben = game.top()["entries"]
    assert ava["tiebreaksText"] == waited["tiebreaksText"] == ["1", "-9007199254740993"]
    assert (ben["score"], ben.get("tiebreaksText")) == (Decimal("1.0"), None)
