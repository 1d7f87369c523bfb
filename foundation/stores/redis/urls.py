"""What a Redis URL names: one server, a primary that Sentinel manages, or a cluster."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import parse_qs, unquote, urlsplit

import redis
from redis.connection import parse_url

Address = tuple[str, int]
Kind = Literal["single", "sentinel", "cluster"]

_SEVERAL = re.compile(
    r"(rediss?)\+(sentinel|cluster)://([^/?#]*@)?([^/?#]*)([^?#]*)(\?.*)?", re.IGNORECASE
)
_DEFAULT_PORTS = {"sentinel": 26379, "cluster": 6379}
# redis-py accepts any other option, which would then change its replies or fail at first use.
_OPTIONS = (
    "db",
    "username",
    "password",
    "client_name",
    "socket_timeout",
    "socket_connect_timeout",
    "socket_keepalive",
    "health_check_interval",
)


@dataclass(frozen=True)
class Location:
    kind: Kind
    # The one server, the Sentinels, or the nodes that are asked first.
    addresses: list[Address]
    uses_tls: bool
    # These are arguments for redis-py's connections. A Unix socket is named by `path`.
    options: dict[str, Any] = field(repr=False)
    service: str = ""
    sentinel_options: dict[str, Any] = field(default_factory=dict, repr=False)

    def pool_options(self, address: Address, library: Any = redis) -> dict[str, Any]:
        """Returns arguments for a connection pool of `library`: `redis` or `redis.asyncio`."""
        options = self.options | {"protocol": 2}
        if "path" in options:
            return options | {"connection_class": library.UnixDomainSocketConnection}
        kind = library.SSLConnection if self.uses_tls else library.Connection
        return options | {"connection_class": kind, "host": address[0], "port": address[1]}


def parse(url: str) -> Location:
    """Raises `ValueError`, with a message that quotes nothing of the URL."""
    if found := _SEVERAL.fullmatch(url):
        scheme, kind, credentials, hosts, path, query = found.groups("")
        addresses = [_address(host, _DEFAULT_PORTS[kind.lower()]) for host in hosts.split(",")]
        if len(set(addresses)) < len(addresses):  # Such a Sentinel would have two votes.
            raise ValueError("a server is listed twice")
        prefixes = ("ssl_", "sentinel_") if kind.lower() == "sentinel" else ("ssl_",)
        options = _options(f"{scheme}://{credentials}host{query}", prefixes)
        uses_tls = scheme.lower() == "rediss"
        if kind.lower() == "sentinel":
            return _of_sentinels(addresses, uses_tls, options, path)
        if path not in ("", "/", "/0") or options.get("db"):
            raise ValueError("a cluster has no database but 0")
        return Location("cluster", addresses, uses_tls, options)
    if not url.lower().startswith(("redis://", "rediss://", "unix://")):
        raise ValueError(
            "it must start with redis://, redis+sentinel:// or redis+cluster://, "
            "or with rediss in the place of redis for TLS"
        )
    options = _options(url, ("ssl_",))
    if "path" in options:
        return Location("single", [(options["path"], 0)], False, options)
    address = _address(urlsplit(url).netloc.rpartition("@")[2] or "localhost", 6379)
    return Location("single", [address], url.lower().startswith("rediss"), options)


def _of_sentinels(
    addresses: list[Address], uses_tls: bool, options: dict[str, Any], path: str
) -> Location:
    if not (found := re.fullmatch(r"/([^/]+)(?:/([0-9]+)?)?", path)):
        raise ValueError("the primary's name must follow the Sentinels, as in HOST:26379/NAME/0")
    if found[2]:
        options["db"] = int(found[2])
    own = {name: value for name, value in options.items() if name.startswith("ssl_")}
    for name in ("username", "password"):
        own[name] = options.pop(f"sentinel_{name}", None)
    return Location("sentinel", addresses, uses_tls, options, unquote(found[1]), own)


def _options(url: str, prefixes: tuple[str, ...]) -> dict[str, Any]:
    try:
        options: dict[str, Any] = parse_url(url)
    except ValueError:
        raise ValueError("a port or an option is wrong, or a password is not encoded") from None
    for name in ("host", "port", "connection_class"):
        options.pop(name, None)
    for name in parse_qs(urlsplit(url).query):
        if name not in _OPTIONS and not name.startswith(prefixes):
            known = ", ".join([*_OPTIONS, *(f"{prefix}…" for prefix in prefixes)])
            raise ValueError(f"it has an option other than {known}")
    return options


def _address(text: str, default_port: int) -> Address:
    found = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+))(?::([0-9]{1,5}))?", text)
    if found is None or int(found[3] or 0) > 65535:
        raise ValueError("each server must be HOST or HOST:PORT, and a password be encoded")
    return found[1] or found[2], int(found[3] or default_port)


def name_of(address: Address) -> str:
    host, port = address
    if not port:
        return host
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
