from scoring.models.events import Event, Outcome, Receipt
from scoring.models.queues import (
    FinalizeRequest,
    InboxItem,
    ModePurge,
    OutboxRecord,
    PreviousScores,
)
from scoring.models.webhooks import Delivery, DeliveryState, Webhook

__all__ = [
    "Delivery",
    "DeliveryState",
    "Event",
    "FinalizeRequest",
    "InboxItem",
    "ModePurge",
    "OutboxRecord",
    "Outcome",
    "PreviousScores",
    "Receipt",
    "Webhook",
]
