"""TCP options with which a connection to Redis that is silently dead fails within 5 s."""

import socket

_WANTED = {"TCP_KEEPIDLE": 2, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 3, "TCP_USER_TIMEOUT": 5_000}

OPTIONS = {getattr(socket, name): value for name, value in _WANTED.items() if hasattr(socket, name)}
