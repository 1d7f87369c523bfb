"""Checks of FlowRank's own settings, and of the process's limits."""

import resource
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import ImproperlyConfigured

from operations.production.launch import OPEN_FILES

MIN_KEY_LENGTH = 32
MIN_DISTINCT_CHARACTERS = 8
FILES_BESIDES_LIVE_SOCKETS = 1_000


def check_secret_key(**_: Any) -> list[CheckMessage]:
    try:
        key = settings.SECRET_KEY
    except ImproperlyConfigured:
        fault = "is not set"
    else:
        varied = len(set(key)) >= MIN_DISTINCT_CHARACTERS
        if len(key) >= MIN_KEY_LENGTH and varied and not key.startswith("django-insecure-"):
            return []
        fault = "is weak, and whoever guesses it can make a token for any player"
    hint = "Set it to the output of `openssl rand -hex 32`, the same for every process."
    return [Error(f"SECRET_KEY {fault}.", hint, id="flowrank.secret_key")]


def check_proxies(**_: Any) -> list[CheckMessage]:
    if any(network.prefixlen == 0 for network in settings.TRUSTED_PROXIES):
        fault = "TRUSTED_PROXIES covers every address, so any client can choose its own."
    elif settings.SECURE_SSL_REDIRECT and not settings.TRUSTED_PROXIES:
        fault = "Pages are served over HTTPS alone, and no proxy is trusted to say that it is used."
    else:
        return []
    hint = "Set TRUSTED_PROXIES to the address from which your TLS proxy connects."
    return [Warning(fault, hint, id="flowrank.proxies")]


def check_open_files(**_: Any) -> list[CheckMessage]:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    allowed = OPEN_FILES if hard == resource.RLIM_INFINITY else hard
    needed = settings.LIVE_MAX_CONNECTIONS + FILES_BESIDES_LIVE_SOCKETS
    if allowed >= needed:
        return []
    return [
        Warning(
            f"A process may open {allowed} files, too few for LIVE_MAX_CONNECTIONS.",
            f"Raise the limit to {needed} (`ulimit -n`, or LimitNOFILE), or lower the setting.",
            id="flowrank.open_files",
        )
    ]
