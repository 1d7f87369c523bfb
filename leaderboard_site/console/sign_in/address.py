"""Which address a sign-in comes from."""

from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from django.conf import settings
from django.http import HttpRequest

# One subscriber usually holds a whole IPv6 network of this size.
IPV6_PREFIX_BITS = 64


def of_client(request: HttpRequest) -> str | None:
    """`X-Forwarded-For` is read from the right, and only as far as trusted proxies wrote it."""
    address = _parse(request.META.get("REMOTE_ADDR", ""))
    hops = request.headers.get("X-Forwarded-For", "").split(",")
    while address and _is_proxy(address) and hops and (earlier := _parse(hops.pop())):
        address = earlier
    if isinstance(address, IPv6Address):
        return str(IPv6Network((int(address), IPV6_PREFIX_BITS), strict=False).network_address)
    return str(address) if address else None


def _is_proxy(address: IPv4Address | IPv6Address) -> bool:
    return any(address in network for network in settings.TRUSTED_PROXIES)


def _parse(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.strip())
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
