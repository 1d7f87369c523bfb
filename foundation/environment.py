"""Where settings come from: the process's environment, then the `env` file of a local install."""

import os
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path

import environ
from django.core.exceptions import ImproperlyConfigured

DEFAULT_DATA_DIR = Path("flowrank-data")
# Celery prefers these variables to its settings, so another project's values would misroute tasks.
_OVERRIDING_CELERY = (
    "CELERY_BROKER_URL",
    "CELERY_BROKER_READ_URL",
    "CELERY_BROKER_WRITE_URL",
    "CELERY_RESULT_BACKEND",
)


def data_dir() -> Path:
    return Path(os.environ.get("FLOWRANK_DATA") or DEFAULT_DATA_DIR)


def load() -> environ.Env:
    """An install named by FLOWRANK_DATA wins over a DATABASE_URL meant for another program."""
    if named := os.environ.get("FLOWRANK_DATA"):
        environ.Env.read_env(Path(named) / "env", overwrite=True)
    elif "DATABASE_URL" not in os.environ:
        environ.Env.read_env(DEFAULT_DATA_DIR / "env")
    for name in _OVERRIDING_CELERY:
        os.environ.pop(name, None)
    return environ.Env()


def networks(name: str, texts: list[str]) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(text.strip()) for text in texts]
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} must list addresses or networks: {error}") from None


def addresses(pairs: list[str]) -> dict[str, str]:
    """Parses `NAME=URL` pairs. The start-up checks report any that are malformed."""
    split = (pair.partition("=") for pair in pairs)
    return {name.strip(): url.strip().rstrip("/") for name, _, url in split}
