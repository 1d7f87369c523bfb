"""A listening socket, and the uvicorn server that answers on it."""

import socket
import sys
from typing import Any, cast

import uvicorn

from operations.server.connection import Connection

BACKLOG = 8192
ACCEPTED_AT_ONCE = 16
# This limits both the time between requests and the time for a request's headers to arrive.
IDLE_SECONDS = 30
# The kernel would otherwise keep up to 4 MB for each client that does not read. This bounds only
# what has not been sent, so a distant client's window may still grow.
KERNEL_UNSENT_BYTES = 32 * 1024
# After this long without an acknowledgement the kernel gives up, also on a socket that is closed.
KERNEL_PATIENCE_SECONDS = 60
# Linux spreads connections evenly over sockets that share a port. Elsewhere the last takes all.
SPREADS_CONNECTIONS = sys.platform == "linux"


def bind(host: str, port: int) -> socket.socket:
    """Binds a socket without listening yet. Accepted connections inherit its options."""
    listener = socket.socket(_family_of(host))
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if option := getattr(socket, "TCP_NOTSENT_LOWAT", None):
            listener.setsockopt(socket.IPPROTO_TCP, option, KERNEL_UNSENT_BYTES)
        if option := getattr(socket, "TCP_USER_TIMEOUT", None):
            listener.setsockopt(socket.IPPROTO_TCP, option, KERNEL_PATIENCE_SECONDS * 1000)
        listener.bind((host, port))
    except OSError:
        listener.close()
        raise
    return listener


def claim(host: str, port: int) -> socket.socket:
    """Raises `OSError` if another server has the port, which `bind` would share with it.

    A server that is still starting does not listen yet. So on Linux the returned socket holds a
    name for the address. Only one process can have that name, and it is freed when that one ends.
    """
    with socket.socket(_family_of(host)) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind((host, port))
    lock = socket.socket(socket.AF_UNIX)
    if sys.platform == "linux":
        lock.bind(f"\0flowrank {host} {port}")
    return lock


def _family_of(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def copies_of(listener: socket.socket) -> list[socket.socket]:
    """uvloop accepts one connection from a socket in each round, and a busy round is long."""
    return [listener, *(listener.dup() for _ in range(ACCEPTED_AT_ONCE - 1))]


def server_of(application: Any, idle_seconds: int = IDLE_SECONDS) -> uvicorn.Server:
    """Run it with `run(copies_of(listener))`."""
    config = uvicorn.Config(
        application,
        loop="uvloop",
        http=cast(Any, Connection),
        ws="none",  # `Connection` serves WebSockets itself.
        lifespan="on",
        backlog=BACKLOG,
        timeout_keep_alive=idle_seconds,
        proxy_headers=False,  # The application knows which proxies to trust.
        server_header=False,
        log_config=None,
    )
    return uvicorn.Server(config)
