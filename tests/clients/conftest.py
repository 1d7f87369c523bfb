import pytest
from flowrank_client import FlowRank

from tests.clients import runtimes
from tests.clients.proxy import proxy_to


@pytest.fixture
def proxy(service):
    with proxy_to(service.url) as running:
        yield running


@pytest.fixture
def client(game, proxy):
    """The Python client, for a game that has the mode `solo`."""
    game.mode()
    with FlowRank(proxy.url, game=game.id, key=game.keys["server"]) as opened:
        yield opened


@pytest.fixture(scope="module")
def node():
    with runtimes.node() as evaluate:
        yield evaluate
