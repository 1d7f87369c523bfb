"""Decisions as the API and webhooks show them. Who they name is looked up, never stored."""

from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec

from boards.models import Player
from boards.ranking import scores
from foundation.http.shapes import Shape
from moderation.decisions.log import effect_of
from moderation.models import Decision
from scoring.models import Event
from scoring.webhooks import messages


class DecisionAnswer(Shape, omit_defaults=True):
    decision_id: int
    case_id: int
    action: str
    actor: str
    reason: str | None
    created_at: datetime
    player_id: str | None
    skipped_final_boards: list[str]
    event_id: str | None = None
    mode_id: str | None = None
    score: scores.ShownNumber = None
    replacement_event_id: str | None = None
    until: datetime | None = None
    correct_final: bool = False
    bulk_id: int | None = None
    undoes: int | None = None
    undone_by: int | None = None


def describe(decisions: list[Decision]) -> list[DecisionAnswer]:
    effects = [effect_of(decision) for decision in decisions]
    players = Player.objects.filter(id__in={decision.player_id for decision in decisions})
    player_ids = dict(players.values_list("id", "external_id"))
    row_ids = {each.event_id for each in decisions} | {each.replacement for each in effects}
    named = Event.objects.filter(id__in=list(filter(None, row_ids))).values_list(
        "id", "external_id", "mode__slug"
    )
    events: dict[int | None, Any] = {row_id: rest for row_id, *rest in named}
    undone = dict(Decision.objects.filter(undoes__in=decisions).values_list("undoes_id", "id"))
    answers = []
    for decision, effect in zip(decisions, effects, strict=True):
        event_id, mode = events.get(decision.event_id, (None, None))
        answers.append(
            DecisionAnswer(
                decision.id,
                decision.case_id,
                decision.action,
                decision.actor,
                decision.reason,
                decision.created_at,
                player_ids[decision.player_id],
                effect.skipped_final_boards,
                event_id=event_id,
                mode_id=mode,
                score=Decimal(effect.score) if effect.score else None,
                replacement_event_id=events.get(effect.replacement, (None,))[0],
                until=effect.until,
                correct_final=effect.correct_final,
                bulk_id=decision.bulk_id,
                undoes=decision.undoes_id,
                undone_by=undone.get(decision.id),
            )
        )
    return answers


def _as_message(stored: dict[str, Any]) -> dict[str, Any]:
    decision = Decision.objects.select_related("game").get(id=stored["decision"])
    (answer,) = describe([decision])
    return {"gameId": decision.game.slug, **msgspec.to_builtins(answer, builtin_types=[Decimal])}


messages.EXPANDERS["decision.made"] = _as_message
