import json
from datetime import UTC, datetime
from decimal import Decimal

from scoring.models import Checkpoint
from tests.support.commands import flowrank

LONG_AGO = datetime(2026, 10, 2, tzinfo=UTC)


def stored_ids(game):
    return {each["eventId"] for each in game.get("events", limit=1000)["events"]}


def exported(tmp_path):
    files = sorted((tmp_path / "export").iterdir())
    lines = [line for file in files for line in file.read_bytes().splitlines()]
    return [json.loads(line, parse_float=Decimal) for line in lines]


def checkpoints_of(game):
    return Checkpoint.objects.filter(mode__game__slug=game.id)


def assert_sound(game):
    status, output = flowrank("verify", f"{game.id}:solo")
    assert status == 0, output


def play(game, *results):
    for number, (player, score) in enumerate(results, 1):
        game.submit(player, score, LONG_AGO, eventId=f"{player}-{number}")
