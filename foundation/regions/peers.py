"""Regions ask each other who owns writes. That is how a replaced owner learns of its successor."""

import logging
from collections.abc import Mapping

import httpx
import msgspec
from django.utils.crypto import constant_time_compare, salted_hmac

from foundation.regions.ownership import Ownership

log = logging.getLogger(__name__)

PATH = "/regionz"
TIMEOUT = httpx.Timeout(1)


class Report(msgspec.Struct, frozen=True):
    region: str
    role: str
    epoch: int
    owner: str
    standby: str
    # A report of a later epoch stops this region's writes, so it must be signed with SECRET_KEY.
    signature: str

    @classmethod
    def of(cls, region: str, role: str, ownership: Ownership) -> "Report":
        return cls(region, role, *ownership, _signature(ownership))

    @property
    def ownership(self) -> Ownership:
        return Ownership(self.epoch, self.owner, self.standby)


def _signature(ownership: Ownership) -> str:
    text = msgspec.json.encode(ownership)
    return salted_hmac("flowrank.ownership", text, algorithm="sha256").hexdigest()


class Peers:
    def __init__(self, region: str, addresses: Mapping[str, str]) -> None:
        self._addresses = {name: url for name, url in addresses.items() if name != region}
        self._transport = httpx.HTTPTransport(trust_env=False)  # httpx.Client logs each request.

    def ask(self) -> dict[str, Report | None]:
        """None for a region that cannot be reached, or that has another SECRET_KEY."""
        return {name: self._ask(url) for name, url in self._addresses.items()}

    def _ask(self, url: str) -> Report | None:
        request = httpx.Request("GET", url + PATH, extensions={"timeout": TIMEOUT.as_dict()})
        try:
            body = self._transport.handle_request(request).read()
            report = msgspec.json.decode(body, type=Report)
        except (httpx.HTTPError, msgspec.DecodeError) as error:
            log.info("No word from %s: %s", url, error)
            return None
        is_ours = constant_time_compare(report.signature, _signature(report.ownership))
        return report if is_ours else None
