"""What needs a person's attention, for the home page and the screens that it links to."""

from datetime import timedelta

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Value, When
from django.db.models.functions import Now
from django.http import HttpRequest

from boards.models import Drift, Season, WithheldGrant, WithheldState
from boards.rules.rulebook import FINAL, REVIEW
from boards.screen_kit import staff
from scoring.models import Delivery, DeliveryState, FinalizeRequest, KafkaGap, Webhook, Withholding
from scoring.review import skipped

# Drift repairs itself, but it stays on show for a while so that somebody looks for its cause.
REPAIRED_DRIFT_SHOWN = timedelta(days=1)


def recent_drift(request: HttpRequest) -> QuerySet[Drift]:
    recent = Q(repaired_at=None) | Q(repaired_at__gt=Now() - REPAIRED_DRIFT_SHOWN)
    rows = staff.visible(request, Drift.objects.filter(recent), "board__season__mode__game")
    latest = rows.order_by(F("repaired_at").desc(nulls_first=True), "-id")
    return latest.select_related("board__season__mode__game")


def kafka_gaps(request: HttpRequest) -> QuerySet[KafkaGap]:
    gaps = staff.visible(request, KafkaGap.objects.filter(dismissed_at=None), "game")
    return gaps.select_related("game").order_by("id")


def seasons_to_finalize(request: HttpRequest) -> QuerySet[Season]:
    asked = FinalizeRequest.objects.filter(season=OuterRef("pk"))
    waiting = Season.objects.filter(~Exists(asked), state=REVIEW, next_step_at=None)
    seasons = staff.visible(request, waiting, "mode__game")
    return seasons.select_related("mode__game").order_by("state_since", "id")


def seasons_to_revise(request: HttpRequest) -> QuerySet[Season]:
    """Final seasons whose results miss a decision. Those with a reward at stake come first."""
    asked = FinalizeRequest.objects.filter(season=OuterRef("pk"))
    final = Season.objects.filter(~Exists(asked), state__in=FINAL)
    upheld = WithheldGrant.objects.filter(state=WithheldState.UPHELD).values("season_id")
    withholds = Q(id__in=upheld)
    changes = skipped.current_changes()
    released = Withholding.objects.filter(
        grant__state=WithheldState.RELEASED,
        grant__season=OuterRef("season"),
        case__player=OuterRef("player"),
    )
    has_paid = Q(id__in=changes.filter(Exists(released)).values("season_id"))
    waiting = final.filter(withholds | Q(id__in=changes.values("season_id")))
    seasons = staff.visible(request, waiting, "mode__game").select_related("mode__game")
    described = seasons.annotate(withholds=withholds, has_paid=has_paid)
    return described.order_by("-withholds", "-has_paid", "-ends_at", "id")


def with_health(webhooks: QuerySet[Webhook]) -> QuerySet[Webhook]:
    """Adds `health`: disabled, failing or active."""
    deliveries = Delivery.objects.filter(webhook=OuterRef("pk"))
    # A first attempt with no status may simply be under way.
    refused = Q(last_status__isnull=False) | Q(attempts__gt=1)
    retrying = Exists(deliveries.filter(refused, state=DeliveryState.PENDING))
    given_up = Exists(deliveries.filter(state=DeliveryState.FAILED))
    health = Case(
        When(enabled=False, then=Value("disabled")),
        When(retrying | given_up, then=Value("failing")),
        default=Value("active"),
    )
    return webhooks.select_related("game").annotate(health=health)


def troubled_webhooks(request: HttpRequest) -> QuerySet[Webhook]:
    webhooks = staff.visible(request, Webhook.objects.all(), "game")
    return with_health(webhooks).filter(~Q(health="active"))
