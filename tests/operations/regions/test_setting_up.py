from types import SimpleNamespace
from unittest import mock

import pytest
from django.conf import settings
from django.core.management import CommandError, call_command

from foundation import environment
from foundation.regions.ownership import awaited_standbys
from operations.regions import checks

BOTH = ["eu=https://localhost:1/", " us=http://127.0.0.1:1"]
INDEX = "redis://127.0.0.1:1"


@pytest.mark.parametrize(
    ("region", "regions", "index", "faults"),
    [
        ("", [], "", []),
        ("eu", BOTH, INDEX, []),
        ("ap", BOTH, INDEX, ["regions.names"]),
        ("", BOTH, INDEX, ["regions.names"]),
        ("eu", ["eu=localhost"], INDEX, ["regions.names"]),
        ("EU", ["EU=https://localhost:1"], INDEX, ["regions.names"]),
        ("us", BOTH, INDEX, ["regions.https"]),
        ("eu", BOTH, "", ["regions.index"]),
        ("eu", BOTH, "redis+cluster://127.0.0.1:1", ["regions.index"]),
        ("eu", BOTH, "redis+sentinel://127.0.0.1:1/name", ["regions.index"]),
    ],
)
def test_what_a_region_cannot_run_on_refuses_the_start(region, regions, index, faults):
    # For the checks alone: the real settings would put this run's own workers in a region.
    chosen = SimpleNamespace(
        REGION=region,
        SECURE_SSL_REDIRECT=region == "us",
        REGIONS=environment.addresses(regions),
        REGION_MAX_LAG_SECONDS=settings.REGION_MAX_LAG_SECONDS,
        REDIS_URL=settings.REDIS_URL,
        INDEX_REDIS_URL=index or settings.REDIS_URL,
    )
    with mock.patch.object(checks, "settings", chosen):
        assert [each.id for each in checks.check_regions()] == faults


@pytest.mark.parametrize(
    ("setting", "awaited"),
    [
        ("", []),
        ("US", ["us"]),
        ('"us-east"', ["us-east"]),
        ("FIRST 1 (us)", ["us"]),
        ("ANY 2 (near, us)", ["near", "us"]),
        ("us, ap", []),
        ("ANY 1 (us, ap)", []),
        ("*", []),
    ],
)
def test_a_standby_is_counted_on_only_if_every_commit_waits_for_it(setting, awaited):
    assert awaited_standbys(setting) == awaited


def test_an_install_in_no_region_has_nothing_to_promote():
    with pytest.raises(CommandError, match="Set REGION"):
        call_command("regions", "promote")
