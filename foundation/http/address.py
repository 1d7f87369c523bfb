"""Which address a request comes from."""

from ipaddress import IPv6Address, IPv6Network

from django.http import HttpRequest

from foundation.http import proxies

# One subscriber usually holds a whole IPv6 network of this size.
IPV6_PREFIX_BITS = 64


def of_client(request: HttpRequest) -> str | None:
    address = proxies.client_address(request)
    if isinstance(address, IPv6Address):
        return str(IPv6Network((int(address), IPV6_PREFIX_BITS), strict=False).network_address)
    return str(address) if address else None
