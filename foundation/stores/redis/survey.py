"""Finds out what a Redis URL leads to, so that the start-up checks can say what is wrong."""

from contextlib import suppress

from redis.exceptions import RedisError

from foundation.stores.redis import routes, urls
from foundation.stores.redis.nodes import Node

Info = dict[str, str]

_HOW_TO_NAME = {
    "cluster": "redis+cluster://:PASSWORD@HOST:6379,HOST:6379",
    "sentinel": "redis+sentinel://:PASSWORD@HOST:26379,HOST:26379,HOST:26379/NAME/0",
}
_NO_CLUSTER = (
    "REDIS_URL names a Redis Cluster, on which Celery and the channel layer cannot run.",
    f"Set INDEX_REDIS_URL to {_HOW_TO_NAME['cluster']}, and REDIS_URL to a Redis of its own.",
)


class BadSetting(Exception):
    """The setting is wrong, so waiting for the server will not help."""

    def __init__(self, kind: str, problem: str, advice: str) -> None:
        super().__init__(f"{problem} {advice}")
        self.kind, self.problem, self.advice = kind, problem, advice


def primaries(setting: str, url: str) -> dict[Node, Info]:
    """Returns each primary's INFO. Raises `BadSetting`, or `RedisError` if one is unreachable."""
    location = _location(setting, url)
    try:
        addresses = location.addresses
        if location.kind != "single":
            _check_kind_of_first(setting, location)
            addresses = routes.DISCOVERED[location.kind](location).find_primaries()
        found = {node: node.info() for node in (Node(location, each) for each in addresses)}
    except TypeError as error:  # redis-py raises this for an option that it does not know.
        problem = f"{setting} has an option that does not fit its scheme: {error}."
        raise BadSetting(
            "url", problem, "The ssl_ options need a scheme that starts rediss."
        ) from None
    for info in found.values():
        mode = _mode(info)
        if mode == "cluster" and setting == "REDIS_URL":
            raise BadSetting("mode", *_NO_CLUSTER)
        if mode in _HOW_TO_NAME and location.kind != mode:
            problem = f"{setting} names one server of a {mode.capitalize()} set-up."
            raise BadSetting("mode", problem, f"Write it as {_HOW_TO_NAME[mode]}.")
    return found


def _location(setting: str, url: str) -> urls.Location:
    try:
        location = urls.parse(url)
    except ValueError as error:
        raise BadSetting(
            "url",
            f"{setting} is missing, or is not a Redis URL: {error}.",
            "One server is redis://:PASSWORD@HOST:6379/0, with the password percent-encoded.",
        ) from None
    if location.kind == "cluster" and setting == "REDIS_URL":
        raise BadSetting("mode", *_NO_CLUSTER)
    return location


def _check_kind_of_first(setting: str, location: urls.Location) -> None:
    first = Node(location, location.addresses[0], db=0, **location.sentinel_options)
    with suppress(RedisError):  # The others may answer.
        if (mode := _mode(first.info())) != location.kind:
            problem = f"{setting} says {location.kind}, but {first.name} is in {mode} mode."
            raise BadSetting("mode", problem, "Correct its scheme or its addresses.")


def _mode(info: Info) -> str:
    # Valkey says server_mode.
    return info.get("redis_mode") or info.get("server_mode", "standalone")
