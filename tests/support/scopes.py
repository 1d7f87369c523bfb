from contextlib import contextmanager
from unittest import mock

from boards import scopes


@contextmanager
def registered(kind):
    """As if the kind were listed in `boards.scopes.KINDS`."""
    scopes.KINDS.append(kind)
    try:
        with mock.patch.dict(scopes._BY_SPELLING, {kind.prefix: kind}):
            yield
    finally:
        scopes.KINDS.remove(kind)
