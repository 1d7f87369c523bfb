from scoring.models.aside import AsideMessage
from scoring.models.events import Event, MissedSeason, Outcome, Receipt
from scoring.models.history import Checkpoint, Partition, Refold
from scoring.models.kafka import KafkaGap, KafkaPosition
from scoring.models.queues import (
    FinalizeRequest,
    InboxItem,
    ModePurge,
    OutboxRecord,
    PreviousScores,
)
from scoring.models.redis_in_use import RedisInUse
from scoring.models.upkeep import Drift, DriftKind, Upkeep, UpkeepJob
from scoring.models.webhooks import Delivery, DeliveryState, FormerSecret, Webhook

__all__ = [
    "AsideMessage",
    "Checkpoint",
    "Delivery",
    "DeliveryState",
    "Drift",
    "DriftKind",
    "Event",
    "FinalizeRequest",
    "FormerSecret",
    "InboxItem",
    "KafkaGap",
    "KafkaPosition",
    "MissedSeason",
    "ModePurge",
    "OutboxRecord",
    "Outcome",
    "Partition",
    "PreviousScores",
    "Receipt",
    "RedisInUse",
    "Refold",
    "Upkeep",
    "UpkeepJob",
    "Webhook",
]
