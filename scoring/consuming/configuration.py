"""librdkafka's settings, from a file and the environment."""

import re
from collections.abc import Mapping
from pathlib import Path

from foundation.monitoring.redaction import HIDDEN

PREFIX = "RDKAFKA_"

DEFAULTS = {
    "client.id": "flowrank",
    "auto.offset.reset": "earliest",
    "auto.commit.interval.ms": "1000",
    "isolation.level": "read_committed",
    "check.crcs": "true",  # Otherwise a damaged digit would count as a score.
}
# With these settings, librdkafka commits only the offsets that we give it, retries a failed commit,
# and reports the end of each partition.
FIXED = {
    "enable.auto.offset.store": "false",
    "enable.auto.commit": "true",
    "enable.partition.eof": "true",
}

_LINE = re.compile(r"(debug|[a-z]+(?:[._][a-z0-9]+)+)\s*=\s*(.*)")
_SECRET = re.compile(r"password|passphrase|secret|key\.pem|jaas|oauthbearer\.config")


class ConsumerError(Exception):
    """The message says what was wrong and what to do."""


def read(file: Path | None, environment: Mapping[str, str]) -> dict[str, str]:
    """The environment overrides the file. RDKAFKA_SASL_PASSWORD sets `sasl.password`."""
    given = _from_file(file) if file else {}
    for name, value in environment.items():
        if name.startswith(PREFIX):
            given[name.removeprefix(PREFIX).lower().replace("_", ".")] = value
    if fixed := sorted(given.keys() & FIXED.keys()):
        raise ConsumerError(f"Leave {fixed[0]} out: FlowRank sets it, to know what has been read.")
    if not given.get("bootstrap.servers"):
        raise ConsumerError(
            f"Name the brokers: set {PREFIX}BOOTSTRAP_SERVERS, or bootstrap.servers in --config."
        )
    return DEFAULTS | given | FIXED


def without_secrets(text: str, settings: Mapping[str, str]) -> str:
    for name, value in settings.items():
        if value and _SECRET.search(name):
            text = text.replace(value, HIDDEN)
    return text


def _from_file(file: Path) -> dict[str, str]:
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise ConsumerError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeError:
        raise ConsumerError(f"{file} is not text in UTF-8.") from None
    given = {}
    for number, line in enumerate(map(str.strip, lines), start=1):
        if setting := _LINE.fullmatch(line):
            given[setting[1]] = setting[2]
        elif line and not line.startswith("#"):  # Never quote the line: it may be a secret.
            raise ConsumerError(f"Line {number} of {file} is not of the form some.name=value.")
    return given
