"""The benchmark floods whatever it is given, so it is given nothing but this machine."""

import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from benchmarks.errors import BenchmarkError


def require_loopback(host: str) -> str:
    """Returns a literal address, so that no name is ever resolved."""
    literal = "127.0.0.1" if host == "localhost" else host
    try:
        if ipaddress.ip_address(literal).is_loopback:
            return literal
    except ValueError:
        pass
    raise BenchmarkError(f"{host!r} is not a loopback address. Use 127.0.0.1.")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __post_init__(self) -> None:
        require_loopback(self.host)

    @classmethod
    def parse(cls, url: str) -> "Address":
        malformed = BenchmarkError(f"{url!r} is not of the form http://127.0.0.1:PORT.")
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port
        except ValueError:
            raise malformed from None
        if parts.scheme != "http" or not host or not port or parts.path.strip("/"):
            raise malformed
        return cls(require_loopback(host), port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
