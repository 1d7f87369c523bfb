"""Finding a game's webhooks and their deliveries."""

from django.db.models import QuerySet

from boards import names
from foundation.http import paging
from foundation.http.problems import Problem
from scoring.models import Delivery, Webhook


def find_webhook(game_id: int, slug: str, among: QuerySet[Webhook] | None = None) -> Webhook:
    webhooks = Webhook.objects.all() if among is None else among
    try:
        return webhooks.get(game_id=game_id, slug=names.slug("webhookId", slug))
    except Webhook.DoesNotExist:
        raise Problem("not_found", f"This game has no webhook {slug}.") from None


def list_webhooks(game_id: int) -> list[Webhook]:
    return list(Webhook.objects.filter(game_id=game_id).order_by("slug"))


def list_deliveries(
    game_id: int, slug: str, state: str | None, cursor: str, limit: int
) -> tuple[list[Delivery], str | None]:
    """A page, newest first, and the cursor of the next."""
    deliveries = find_webhook(game_id, slug).deliveries.order_by("-id").defer("data")
    if state is not None:
        deliveries = deliveries.filter(state=state)
    found = list(deliveries.filter(id__lt=paging.before(cursor))[: limit + 1])
    return found[:limit], str(found[limit - 1].id) if len(found) > limit else None
