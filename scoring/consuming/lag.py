"""While a consumer is behind or away, its game's late windows stay open for its messages."""

from collections.abc import Collection, Iterable

from boards.models import Cause
from boards.rules import interruptions
from scoring.consuming.positions import Partition


def report(game_id: int, caught_up: Collection[Partition], assigned: Collection[Partition]) -> None:
    working, behind = _names(game_id, caught_up), _names(game_id, set(assigned) - set(caught_up))
    interruptions.report_working(Cause.KAFKA, game_id, working, behind=behind)


def retire(game_id: int, topic: str) -> int:
    """Stops waiting for a topic that will not be read again. Returns its number of partitions."""
    return interruptions.stop_awaiting(game_id, _prefix(game_id, topic))


def _names(game_id: int, partitions: Iterable[Partition]) -> list[str]:
    return [f"{_prefix(game_id, topic)}{number}" for topic, number in partitions]


def _prefix(game_id: int, topic: str) -> str:
    return f"kafka:{game_id}:{topic}:"
