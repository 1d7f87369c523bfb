"""The events that a prune must leave, since a moderator may need them again."""

from typing import Any

from foundation.stores.postgres import Statements, as_json

sql = Statements(__file__)


def on_pruning(players: list[int], **_: Any) -> list[int]:
    return [row_id for (row_id,) in sql("named_events", players=as_json(players)) if row_id]
