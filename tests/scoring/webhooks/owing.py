from datetime import UTC, datetime

from boards.models import Game
from scoring.webhooks.messages import announce
from tests.support.waiting import eventually


def owe(game, *numbers, type="season.closed"):
    game_id = Game.objects.get(slug=game.id).id
    announce(game_id, type, ({"n": number} for number in numbers), datetime.now(UTC))


def numbers(messages):
    return [message.data["n"] for message in messages]


def deliveries(game, webhook="main", **query):
    """The oldest first."""
    return game.get(f"webhooks/{webhook}/deliveries", **query)["deliveries"][::-1]


def once(game, webhook="main", **wanted):
    """The first delivery with these fields, when there is one."""
    return eventually(
        lambda: next((d for d in deliveries(game, webhook) if wanted.items() <= d.items()), None)
    )


def error_of(game, webhook="main"):
    """Why the first delivery failed for good."""
    return once(game, webhook, state="failed")["lastError"]
