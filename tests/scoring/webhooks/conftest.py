import socket
from contextlib import ExitStack

import pytest

from scoring.webhooks import retries


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    """Stands in for DNS, so that no name leaves the machine. Lists the names asked for."""
    names, real = [], socket.getaddrinfo

    def look_up(host, *args, **options):
        host = host.decode() if isinstance(host, bytes) else host
        if host != "127.0.0.1":
            names.append(host)
            if host not in ("receiver.test", "other.test"):
                raise socket.gaierror(socket.EAI_NONAME, "no such name")
        return real("127.0.0.1", *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return names


@pytest.fixture
def new_receiver(service):
    from tests.support.receiver import receiving

    with ExitStack() as stack:
        yield lambda *answers, **options: stack.enter_context(receiving(*answers, **options))


@pytest.fixture
def receiver(new_receiver):
    return new_receiver()


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(retries, "DELAYS_SECONDS", (0.01, 0.01))
