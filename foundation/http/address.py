"""Which address a request comes from. A reverse proxy is believed only if in TRUSTED_PROXIES."""

from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.utils.deprecation import MiddlewareMixin

Address = IPv4Address | IPv6Address

# One subscriber usually holds a whole IPv6 network of this size.
IPV6_PREFIX_BITS = 64


class ForwardedProtoGate(MiddlewareMixin):
    """Must be the first middleware, since Django believes SECURE_PROXY_SSL_HEADER from anyone."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        peer = _peer(request)
        if peer and _is_proxy(peer):
            return None
        claimed = request.META.pop("HTTP_X_FORWARDED_PROTO", None)
        if claimed == "https" and settings.SECURE_SSL_REDIRECT and not request.is_secure():
            # A redirect to HTTPS would come back through the same proxy for ever.
            return HttpResponseBadRequest(
                f"X-Forwarded-Proto came from {peer}, which TRUSTED_PROXIES does not list.\n",
                content_type="text/plain",
            )
        return None


def of_client(request: HttpRequest) -> str | None:
    """The address by which a client is counted for limits."""
    address = client_address(request)
    if isinstance(address, IPv6Address):
        return str(IPv6Network((int(address), IPV6_PREFIX_BITS), strict=False).network_address)
    return str(address) if address else None


def client_address(request: HttpRequest) -> Address | None:
    """`X-Forwarded-For` is read from the right, and only as far as trusted proxies wrote it."""
    address = _peer(request)
    hops = request.headers.get("X-Forwarded-For", "").split(",")
    while address and _is_proxy(address) and hops and (earlier := _parse(hops.pop())):
        address = earlier
    return address


def _peer(request: HttpRequest) -> Address | None:
    return _parse(request.META.get("REMOTE_ADDR", ""))


def _is_proxy(address: Address) -> bool:
    return any(address in network for network in settings.TRUSTED_PROXIES)


def _parse(text: str) -> Address | None:
    try:
        address = ip_address(text.strip())
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
