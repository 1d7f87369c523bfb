"""All that a case's screen sets before the moderator."""

from datetime import datetime
from typing import Any

import msgspec

from boards.admin.kit.answers import readable
from leaderboard_site.http.problems import Problem
from moderation.admin import chart, ranks, record
from moderation.cases import reads
from moderation.models import Case
from scoring import events
from scoring.statuses import UNDER_REVIEW

MAX_LISTED = 20
HOLDS_IN_FULL = 3


def gather(case: Case, now: datetime) -> dict[str, Any]:
    game, player = case.game, case.player
    answer = readable(reads.describe(game.slug, case, now, most=MAX_LISTED))
    reports = case.reports.exclude(event=None).order_by("-id")[:MAX_LISTED]
    reported_ids = list(dict.fromkeys(filter(None, (each.event_id for each in reports))))
    reported = [readable(each) for each in events.describe(game.slug, reported_ids)]
    held = [hold.event for hold in answer.holds if hold.event.status == UNDER_REVIEW]
    recent = record.recent_events(game, player, answer.mode_id)
    in_question = record.distinct([*held, *reported, *(hold.event for hold in answer.holds)])
    known = record.distinct([*in_question, *recent])
    context: dict[str, Any] = record.history(player, now, besides=case) | {
        "case": case,
        "player": player,
        "answer": answer,
        "holds": answer.holds[:HOLDS_IN_FULL],
        "holds_left_out": max(answer.held_count, len(answer.holds)) - HOLDS_IN_FULL,
        "events": recent,
        "decidable": known,
    }
    focus = next(iter(in_question), None)
    if answer.mode_id and player.external_id is not None:
        board_id = f"{game}:{answer.mode_id}:{_season(answer, held, known)}"
        try:
            board = ranks.surroundings(game, board_id, player.external_id, now)
        except Problem as problem:
            context["board_notice"] = problem.detail
        else:
            context |= {"board": board, "chart": chart.draw(board, known)}
            focus = focus or _behind_standing(board, known)
    if focus:
        context["decidable"] = record.distinct([focus, *known])
        metadata = focus.metadata and msgspec.json.Encoder(decimal_format="number").encode(
            focus.metadata
        )
        context |= {"focus": focus, "metadata": metadata and metadata.decode()}
    return context


def _season(
    answer: reads.CaseAnswer, held: list[events.EventAnswer], known: list[events.EventAnswer]
) -> str:
    """The one in which most is at stake."""
    if answer.top_reviews and not held:
        return answer.top_reviews[0].season_id
    return next((season for event in known for season in event.season_ids), "current")


def _behind_standing(
    board: ranks.Surroundings, known: list[events.EventAnswer]
) -> events.EventAnswer | None:
    achieved_at = board.own.achieved_at if board.own else None
    return next((event for event in known if event.achieved_at == achieved_at), None)
