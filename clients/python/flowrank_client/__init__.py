"""Submits scores to a FlowRank server and reads its boards."""

from flowrank_client.answers import (
    Around,
    Bar,
    Distribution,
    Entrant,
    Entrants,
    Entry,
    Friends,
    Grant,
    LeaguePlace,
    Player,
    Players,
    PlayerStanding,
    PlayerStandings,
    PlayerToken,
    Quantile,
    Rank,
    RankFor,
    Receipt,
    Standing,
    Team,
    Top,
)
from flowrank_client.client import FlowRank
from flowrank_client.errors import FlowRankError
from flowrank_client.events import Event
from flowrank_client.submitter import Submitter

__all__ = [
    "Around",
    "Bar",
    "Distribution",
    "Entrant",
    "Entrants",
    "Entry",
    "Event",
    "FlowRank",
    "FlowRankError",
    "Friends",
    "Grant",
    "LeaguePlace",
    "Player",
    "PlayerStanding",
    "PlayerStandings",
    "PlayerToken",
    "Players",
    "Quantile",
    "Rank",
    "RankFor",
    "Receipt",
    "Standing",
    "Submitter",
    "Team",
    "Top",
]
