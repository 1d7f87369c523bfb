"""Choosing and claiming ports on loopback."""

import errno
import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from operations.local.data_dir import DataDir
from operations.local.errors import StartError

HOST = "127.0.0.1"

# Below every system's ephemeral range, so no outgoing connection takes a port during a restart.
PRIVATE_PORTS = range(20_000, 32_000)


def is_free(port: int) -> bool:
    # BSD lets a loopback socket bind beside a wildcard listener, so both are tried.
    for host in (HOST, ""):
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((host, port))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
                return False
    return True


def any_free() -> int:
    for port in random.SystemRandom().sample(PRIVATE_PORTS, 100):
        if is_free(port):
            return port
    raise StartError(f"No port is free from {PRIVATE_PORTS[0]} to {PRIVATE_PORTS[-1]}.")


def stable(data: DataDir, name: str) -> int:
    """The port that this server had last time, unless something else has taken it."""
    last = data.recall(f"{name}-port")
    if last.isdecimal() and is_free(int(last)):
        return int(last)
    return int(data.remember(f"{name}-port", str(any_free())))


@contextmanager
def claimed(port: int) -> Iterator[None]:
    """Keeps other installs off the web port, also while the web server is not listening.

    The server sets SO_REUSEPORT, so two installs would share a port and split its requests.
    The UDP port of the same number serves as a lock that spans users and dies with its holder.
    """
    busy = f"Port {port} is in use. Stop what is using it, or choose another with --port."
    with socket.socket(type=socket.SOCK_DGRAM) as lock:
        try:
            lock.bind((HOST, port))
            if not is_free(port):
                raise StartError(busy)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise StartError(busy) from None
            raise StartError(
                f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
            ) from None
        yield
