from datetime import UTC, datetime

from boards.access.permissions import KEYS, MODERATORS, GuardedView
from boards.models import Role
from leaderboard_site.http import paging
from leaderboard_site.http.messages import ApiRequest
from leaderboard_site.http.problems import Problem, invalid
from moderation.decisions.log import Ruling

MAX_IDEMPOTENCY_KEY_BYTES = 255


class ModeratorView(GuardedView):
    readers = KEYS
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
    if not paging.is_number(text):
        raise Problem("not_found", f"The game has no {kind} {text}.")
    return int(text)


def idempotency_key(request: ApiRequest) -> str | None:
    key = request.raw_headers.get(b"idempotency-key")
    if key is not None and not 0 < len(key) <= MAX_IDEMPOTENCY_KEY_BYTES:
        raise invalid("Idempotency-Key", f"must be 1 to {MAX_IDEMPOTENCY_KEY_BYTES} bytes")
    return (key and key.decode("latin-1")) or None
