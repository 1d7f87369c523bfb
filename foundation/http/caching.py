"""Which answers a shared cache, such as a CDN, may keep. Every answer says so or forbids it."""

from foundation.http.messages import ApiRequest

PRIVATE = ((b"cache-control", b"private, no-cache"),)
SHARED = (
    # Browsers still ask every time. Without the last part, Varnish serves an answer 10 s longer.
    (b"cache-control", b"public, max-age=0, s-maxage=1, stale-while-revalidate=0"),
    # A request with any of these never gets a shared answer. A caller's own request ID is echoed.
    (b"vary", b"Authorization, Cookie, X-Request-ID"),
)


def may_share(request: ApiRequest, status: int) -> bool:
    """Ask only on a path that shows the same public data to every caller with no credential."""
    sent = request.raw_headers
    return (
        b"authorization" not in sent
        and b"cookie" not in sent
        and b"x-request-id" not in sent
        and status in (200, 304)
        and request.method in ("GET", "HEAD")
        and b"token=" not in request.target
    )
