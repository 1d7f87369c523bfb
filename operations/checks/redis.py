"""Checks of every Redis primary. A check that cannot run, as without CONFIG, gives a warning."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Error, Warning
from redis import RedisError
from redis.exceptions import NoPermissionError

from foundation.stores.redis import Node, survey, urls
from operations.local.programs import OLDEST_REDIS

_HARMFUL_IN_A_CLUSTER = {
    "cluster-require-full-coverage": (
        Warning,
        "coverage",
        "While any primary of the cluster is down, it refuses the boards of all the others.",
    ),
    "cluster-allow-reads-when-down": (
        Error,
        "cut_off",
        "A primary that is cut off from the cluster would go on serving its old boards.",
    ),
}


def check_server(**_: Any) -> list[CheckMessage]:
    found = list(_check("REDIS_URL", settings.REDIS_URL))
    if settings.INDEX_REDIS_URL not in ("", settings.REDIS_URL):
        found += _check("INDEX_REDIS_URL", settings.INDEX_REDIS_URL)
    return found


def _check(setting: str, url: str) -> Iterator[CheckMessage]:
    try:
        primaries = survey.primaries(setting, url)
    except survey.BadSetting as bad:
        yield Error(bad.problem, bad.advice, id=f"redis.{bad.kind}")
        return
    except RedisError as error:
        hint = f"Scores are accepted without it. If it should be up, correct {setting}."
        yield Warning(
            f"The Redis of {setting} could not be checked: {error}", hint, id="redis.unreachable"
        )
        return
    location = urls.parse(url)
    for node, info in primaries.items():
        yield from _faults(setting, node, info)
    live_url = settings.INDEX_REDIS_URL if settings.REGION else settings.REDIS_URL
    if url == live_url and any(map(_refuses_channels, primaries)):
        yield Warning(
            f"The Redis user of {setting} may not use FlowRank's channels, so live boards will "
            "be up to a second late.",
            "Add `&fr:*` to its ACL: a new user has no channels.",
            id="redis.channels",
        )
    if location.kind == "cluster":
        for option, (level, kind, harm) in _HARMFUL_IN_A_CLUSTER.items():
            values = {_configured(node, option) for node in primaries}
            if b"yes" in values:
                yield level(harm, f"Set `{option} no` on every node.", id=f"redis.{kind}")
            elif None in values:
                yield Warning(
                    f"The cluster's {option} could not be checked, as CONFIG GET did not give it.",
                    f"See for yourself that it is `no` on every node. If it is not: {harm}",
                    id=f"redis.{kind}_unchecked",
                )
    if location.kind == "sentinel" and len(location.addresses) < 3:
        yield Warning(
            f"{setting} lists fewer than three Sentinels. One that is cut off with a deposed "
            "primary could keep a process on it.",
            "List all of them, with commas between.",
            id="redis.sentinels",
        )


def _faults(setting: str, node: Node, info: survey.Info) -> Iterator[CheckMessage]:
    if int(str(info["redis_version"]).partition(".")[0]) < OLDEST_REDIS:
        yield Error(
            f"Redis {info['redis_version']} at {node.name} cannot run FlowRank's scripts.",
            f"Use Redis {OLDEST_REDIS} or later, or Valkey.",
            id="redis.version",
        )
    if (policy := info.get("maxmemory_policy")) is None:
        yield Warning(
            f"The maxmemory-policy of Redis at {node.name} could not be checked, as INFO lacks it.",
            "See for yourself that it is `noeviction`.",
            id="redis.eviction_unchecked",
        )
    elif policy != "noeviction":
        yield Warning(
            f"The maxmemory-policy of Redis at {node.name} is {policy}. "
            "Each key that it evicts costs a rebuild.",
            "Set `maxmemory-policy noeviction`, and give FlowRank a Redis of its own.",
            id="redis.eviction",
        )
    if info.get("role", "master") != "master":
        yield Warning(
            f"{setting} names a replica, so no board will be updated.",
            "Point it at the primary, or promote this one with `REPLICAOF NO ONE`.",
            id="redis.replica",
        )


def _refuses_channels(node: Node) -> bool:
    try:
        node.send([(b"PUBLISH", b"fr:live:check", b"")])
    except RedisError as error:
        return isinstance(error, NoPermissionError)
    return False


def _configured(node: Node, option: str) -> bytes | None:
    with suppress(RedisError, IndexError):
        return bytes(node.send([(b"CONFIG", b"GET", option)])[0][1])
    return None
