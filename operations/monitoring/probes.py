"""Probes for a load balancer, a supervisor or Prometheus."""

import asyncio
import hmac
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.urls import path
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from boards import restores
from boards.catalog import catalog
from boards.reads.sources.last_sweep import last_sweep
from foundation.http import shapes
from foundation.http.messages import ApiRequest, Reply, reply
from foundation.http.problems import Problem
from foundation.http.views import AsyncAPIView, problem_reply
from foundation.stores.batching import Batcher
from foundation.stores.postgres import DATABASE_DOWN, lookups
from foundation.stores.redis import common
from operations.monitoring import exposition, problems

SWEEP_OVERDUE = timedelta(seconds=3)
MAX_WAITING_PROBES = 20_000
# With these problems the process still accepts scores and serves boards, so /readyz answers 200.
STILL_READY = {problems.REDIS_FULL, problems.SECOND_INSTALL, problems.UNSAFE}


class HealthView(AsyncAPIView):
    async def get(self, request: ApiRequest) -> Reply:
        return reply({"status": "alive"})


class ReadyView(AsyncAPIView):
    async def get(self, request: ApiRequest) -> Reply:
        found = await _readiness.submit(None)
        codes = [code for code in problems.DETAILS if code in found]
        details = [problems.DETAILS[code] for code in codes]
        if not found <= STILL_READY:
            refusal = problem_reply(Problem("unavailable", " ".join(details)))
            body = shapes.decode(refusal.body) | {"problems": codes}
            return Reply(refusal.status, shapes.encode(body), refusal.headers)
        status = "degraded" if found else "ready"
        if await catalog.get(restores.is_holding):  # Still 200, since keys must get through.
            status, details = "restoring", [restores.WHAT_TO_DO, *details]
        more = {"detail": " ".join(details), "problems": codes} if details else {}
        return reply({"status": status} | more)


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


async def _find_problems(probes: list[None]) -> list[set[str]]:
    """A recent sweep shows that beat, the broker, a worker and the schema are all in order."""
    try:
        found = await lookups.run(problems.in_postgres)
    except DATABASE_DOWN:
        found = {problems.POSTGRES_DOWN}
    asked = map(common.call, problems.REDIS_PROBES)
    found |= problems.in_redis(await asyncio.gather(*asked, return_exceptions=True))
    may_sweep = found <= {problems.SECOND_INSTALL, problems.UNSAFE}
    if may_sweep and datetime.now(UTC) - (await last_sweep.fetch()).swept_at > SWEEP_OVERDUE:
        found.add(problems.WORKERS_SILENT)
    return [found] * len(probes)


# Anyone may call /readyz, so concurrent probes share one check and cannot flood the database.
_readiness = Batcher(_find_problems, max_batch=MAX_WAITING_PROBES, max_waiting=MAX_WAITING_PROBES)


urlpatterns = [
    path("healthz", HealthView.as_view()),
    path("readyz", ReadyView.as_view()),
    path("metrics", MetricsView.as_view()),
]
