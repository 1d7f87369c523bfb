import pytest

from tests.operations.local.up_process import Up


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def start():
    """Starts `flowrank up`, and stops it after the test."""
    started = []

    def start(*arguments, **options):
        started.append(Up(*arguments, **options))
        return started[-1]

    yield start
    for up in started:
        up.stop()
