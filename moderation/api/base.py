from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta

from boards.access.permissions import MODERATORS, GuardedView
from boards.models import Role
from leaderboard_site.http import shapes
from leaderboard_site.http.messages import ApiRequest
from leaderboard_site.http.problems import Problem, invalid
from moderation.decisions.log import Ruling

MAX_IDEMPOTENCY_KEY_BYTES = 255


class ListQuery(shapes.Query):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    cursor: Annotated[str, Meta(description="The `nextCursor` of the page before.")] = ""


class ModeratorView(GuardedView):
    readers = MODERATORS
    writers = MODERATORS

    def ruling(self, reason: str, correct_final: bool = False) -> Ruling:
        caller = self.caller
        if correct_final and caller.role != Role.MANAGER:
            raise Problem(
                "forbidden", "Only a manager key corrects a final season.", field="correctFinal"
            )
        return Ruling(
            caller.actor,
            caller.game_id,
            caller.game_secret,
            reason,
            datetime.now(UTC),
            correct_final,
        )


def row_id(text: str, kind: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise Problem("not_found", f"The game has no {kind} {text}.")
    return int(text)


def before(cursor: str) -> int:
    """For a list that runs from the newest row back."""
    if cursor and not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 19):
        raise invalid("cursor", "is not one that this list gave out")
    return int(cursor or 2**63 - 1)


def idempotency_key(request: ApiRequest) -> str | None:
    key = request.raw_headers.get(b"idempotency-key")
    if key is not None and not 0 < len(key) <= MAX_IDEMPOTENCY_KEY_BYTES:
        raise invalid("Idempotency-Key", f"must be 1 to {MAX_IDEMPOTENCY_KEY_BYTES} bytes")
    return (key and key.decode("latin-1")) or None
