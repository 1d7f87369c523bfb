"""Probes for a load balancer, a supervisor or Prometheus."""

import asyncio
import hmac
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db import connection
from django.urls import path
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from boards import restores
from boards.catalog import catalog
from boards.reads.source import last_sweep
from leaderboard_site.http.messages import ApiRequest, Reply, reply
from leaderboard_site.http.problems import Problem
from leaderboard_site.http.views import AsyncAPIView
from leaderboard_site.monitoring import exposition
from leaderboard_site.stores.batching import Batcher
from leaderboard_site.stores.postgres import lookups
from leaderboard_site.stores.redis import common

SWEEP_OVERDUE = timedelta(seconds=3)
MAX_WAITING_PROBES = 20_000


class HealthView(AsyncAPIView):
    async def get(self, request: ApiRequest) -> Reply:
        return reply({"status": "alive"})


class ReadyView(AsyncAPIView):
    async def get(self, request: ApiRequest) -> Reply:
        await _readiness.submit(None)
        if await catalog.get(restores.is_holding):  # Still 200, since keys must get through.
            return reply({"status": "restoring", "detail": restores.WHAT_TO_DO})
        return reply({"status": "ready"})


class MetricsView(AsyncAPIView):
    async def get(self, request: ApiRequest) -> Reply:
        """The caller's address proves nothing: behind a proxy, everyone is on loopback."""
        if not settings.METRICS_TOKEN:
            raise Problem("not_found", "Metrics are off. Set METRICS_TOKEN to serve them.")
        scheme, _, token = request.raw_headers.get(b"authorization", b"").partition(b" ")
        is_right = hmac.compare_digest(token.strip(), settings.METRICS_TOKEN.encode())
        if scheme.lower() != b"bearer" or not is_right:
            raise Problem("unauthenticated", "Send METRICS_TOKEN as Authorization: Bearer TOKEN.")
        text = await asyncio.to_thread(exposition.render)
        return Reply(200, text, [(b"content-type", CONTENT_TYPE_PLAIN_0_0_4.encode())])


async def _check_readiness(probes: list[None]) -> list[None]:
    """A recent sweep shows that beat, the broker, a worker and the schema are all in order."""
    await lookups.run(_ping_postgres)
    await common.call((b"PING",))
    if datetime.now(UTC) - (await last_sweep()).swept_at > SWEEP_OVERDUE:
        raise Problem("unavailable", "No worker has reported lately. Start a worker and beat.")
    return probes


# Anyone may ask, so all who wait share one check: a flood has one query in the lookups' queue.
_readiness = Batcher(_check_readiness, max_batch=MAX_WAITING_PROBES, max_waiting=MAX_WAITING_PROBES)


def _ping_postgres() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")


urlpatterns = [
    path("healthz", HealthView.as_view()),
    path("readyz", ReadyView.as_view()),
    path("metrics", MetricsView.as_view()),
]
