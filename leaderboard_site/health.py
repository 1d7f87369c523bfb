"""Probes for a load balancer or a supervisor."""

from datetime import UTC, datetime, timedelta

from django.db import connection
from django.urls import path

from boards.reads.source import last_sweep
from leaderboard_site.http.messages import ApiRequest, Reply, reply
from leaderboard_site.http.problems import Problem
from leaderboard_site.http.views import AsyncAPIView
from leaderboard_site.stores.postgres import lookups
from leaderboard_site.stores.redis import pipeline

SWEEP_OVERDUE = timedelta(seconds=3)


class HealthView(AsyncAPIView):
    async def get(self, request: ApiRequest) -> Reply:
        return reply({"status": "alive"})


class ReadyView(AsyncAPIView):
    async def get(self, request: ApiRequest) -> Reply:
        """A recent sweep shows that beat, the broker, a worker and the schema are all in order."""
        await lookups.run(_ping_postgres)
        await pipeline.call((b"PING",))
        if datetime.now(UTC) - (await last_sweep()).swept_at > SWEEP_OVERDUE:
            raise Problem("unavailable", "No worker has reported lately. Start a worker and beat.")
        return reply({"status": "ready"})


def _ping_postgres() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")


urlpatterns = [path("healthz", HealthView.as_view()), path("readyz", ReadyView.as_view())]
