"""External verification: an event waits, on no board, for the anti-cheat service's word."""

from django.db import transaction

from boards import audit, locks
from boards.models import Season
from boards.rules.rulebook import Rulebook
from leaderboard_site.http.problems import Problem
from leaderboard_site.stores.postgres import Statements
from scoring import signals
from scoring.events import find_row
from scoring.models import Outcome
from scoring.signals import Hold
from scoring.statuses import ACCEPTED, APPLIED, REJECTED, VERIFIED, Status

sql = Statements(__file__)

FAILED = Status(REJECTED, "failed_verification")


@transaction.atomic
def give_verdict(
    actor: audit.Actor, game_id: int, game_secret: bytes, event_id: str, valid: bool
) -> None:
    """Safe to repeat. A valid event goes on to the mode's checks, and then to the boards."""
    event = find_row(game_secret, event_id)
    locks.share_rules([event.mode])
    outcome = Status(VERIFIED) if valid else FAILED
    waiting = Outcome.objects.filter(event_id=event.id, status=ACCEPTED)
    if waiting.update(**outcome._asdict()):
        if valid:
            sql("owe_counting", event=event.id)
        action = "event.verify" if valid else "event.fail"
        audit.record(actor, game_id, action, f"event {event.id}", player=event.player)
        return
    event = find_row(game_secret, event_id)
    if event.status not in ((VERIFIED, APPLIED) if valid else (REJECTED,)):
        detail = (
            f"This event is {event.status} and waits for no verdict. A moderator can decide it."
        )
        raise Problem("state_conflict", detail)


def hold_unverified(book: Rulebook, season: Season) -> None:
    """The season is in review, so a person must now decide what the service has not."""
    rows = sql("hold_unverified", mode=book.mode_id, season=season.slug)
    if rows:
        signals.held.send(
            None, book=book, holds=[Hold(event, player, "unverified") for event, player in rows]
        )
