"""Whether a region may answer from its own stores, and where it sends the rest."""

import asyncio
import contextlib
from datetime import UTC, datetime, timedelta

from django.conf import settings

from foundation.http.problems import Problem
from foundation.regions import role
from foundation.regions.role import RegionRole

START_PATIENCE_SECONDS = 2


async def await_start(here: RegionRole) -> None:
    if here.kind == "starting":
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(START_PATIENCE_SECONDS):
                await asyncio.wrap_future(here.started)


def address_of_owner(here: RegionRole) -> str:
    owner = here.ownership.owner
    if owner == here.region or owner not in here.addresses:
        raise Problem("unavailable", "No region is known to own writes. Send this again.")
    return here.addresses[owner]


def is_too_old(time: datetime) -> bool:
    return datetime.now(UTC) - time > timedelta(seconds=settings.REGION_MAX_LAG_SECONDS)


def check_in_touch(here: RegionRole) -> None:
    """Refuses to serve if the region is cut off, since it misses revoked keys and erasures."""
    if here.kind == "starting":
        detail = role.STARTING
    elif here.kind == "deposed":
        detail = f"The region {here.region} neither owns writes nor follows the one that does."
    elif is_too_old(here.complete_at):
        detail = (
            f"The region {here.region} has been out of touch for over "
            f"{settings.REGION_MAX_LAG_SECONDS} s."
        )
    else:
        return
    raise Problem("unavailable", f"{detail} Ask another region, or ask again.")
