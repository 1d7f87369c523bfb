"""A first look at what a Redis URL leads to, for whoever must say that it is wrong."""

from redis.exceptions import RedisError

from foundation.stores.redis import discovery, urls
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


class Unfit(Exception):
    """No waiting will fix it."""

    def __init__(self, kind: str, problem: str, advice: str) -> None:
        super().__init__(f"{problem} {advice}")
        self.kind, self.problem, self.advice = kind, problem, advice


def primaries(setting: str, url: str) -> dict[Node, Info]:
    """Each with its INFO. Raises `Unfit`, or a `RedisError` if one cannot be reached."""
    location = _location(setting, url)
    addresses = location.addresses if location.kind == "single" else _found(setting, location)
    nodes = [Node(address, location.uses_tls, location.options) for address in addresses]
    found = {node: _info(setting, node) for node in nodes}
    for info in found.values():
        mode = _mode(info)
        if mode == "cluster" and setting == "REDIS_URL":
            raise Unfit("mode", *_NO_CLUSTER)
        if mode in _HOW_TO_NAME and location.kind != mode:
            problem = f"{setting} names one server of a {mode.capitalize()} set-up."
            raise Unfit("mode", problem, f"Write it as {_HOW_TO_NAME[mode]}.")
    return found


def _location(setting: str, url: str) -> urls.Location:
    try:
        location = urls.parse(url)
    except ValueError as error:
        raise Unfit(
            "url",
            f"{setting} is missing, or is not a Redis URL: {error}.",
            "One server is redis://:PASSWORD@HOST:6379/0, with the password percent-encoded.",
        ) from None
    if location.kind == "cluster" and setting == "REDIS_URL":
        raise Unfit("mode", *_NO_CLUSTER)
    return location


def _found(setting: str, location: urls.Location) -> list[urls.Address]:
    first = location.addresses[0]
    options = location.sentinel_options if location.kind == "sentinel" else location.options
    try:
        mode = _mode(_info(setting, Node(first, location.uses_tls, options)))
    except RedisError:
        mode = location.kind  # The others may answer.
    if mode != location.kind:
        problem = f"{setting} says {location.kind}, but {urls.name_of(first)} is in {mode} mode."
        raise Unfit("mode", problem, "Correct its scheme or its addresses.")
    if not (ranges := discovery.finder_for(location).find()):
        raise discovery.NoPrimary("The cluster has given out no slots")
    return sorted({each.primary for each in ranges})


def _info(setting: str, node: Node) -> Info:
    try:
        return node.info()
    except TypeError as error:  # How redis-py meets an option that it does not know.
        problem = f"{setting} has an option that does not fit its scheme: {error}."
        raise Unfit("url", problem, "The ssl_ options need a scheme that starts rediss.") from None
    finally:
        node.pool.disconnect()


def _mode(info: Info) -> str:
    return info.get("redis_mode") or info.get("server_mode", "standalone")  # Valkey's name for it.
