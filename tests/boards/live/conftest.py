import pytest

from tests.support.live import TRANSPORTS, Feed


@pytest.fixture
def open_feed():
    feeds = []

    def make(*arguments, **options):
        feeds.append(Feed(*arguments, **options))
        return feeds[-1]

    yield make
    for feed in feeds:
        feed.close()


@pytest.fixture(params=TRANSPORTS)
def watch(request, game, open_feed):
    """Opens a feed of the test's game. The test runs once on each transport."""
    return lambda *arguments, **options: open_feed(game, request.param, *arguments, **options)


@pytest.fixture
def watch_socket(game, open_feed):
    return lambda *arguments, **options: open_feed(game, "websocket", *arguments, **options)
