"""Where this install runs. Web processes record it, so a backup says where it was made."""

import functools
import socket
from contextlib import suppress
from pathlib import Path

import msgspec
from django.conf import settings
from django.db import ProgrammingError, connection

from foundation import environment
from foundation.stores.postgres import Statements
from operations.local import ownership
from operations.local.data_dir import DataDir, read_if_present

sql = Statements(__file__)


class Location(msgspec.Struct, frozen=True):
    # Servers made from one image share an identifier, and unrelated ones may each be `localhost`.
    # So this has both the identifier and the address. It is empty if the server will not say.
    server: str
    database: int  # Its object ID.
    machine: str
    directory: str  # That of `flowrank up`, if it runs this install.


def here() -> Location:
    server = directory = ""
    with suppress(ProgrammingError):
        address = "{HOST}:{PORT}".format_map(connection.settings_dict)
        server = f"{sql('system_identifier')[0][0]} {address}"
    machine = socket.gethostname()
    with suppress(OSError):
        machine += " " + read_if_present(Path("/etc/machine-id")).strip()
    with suppress(OSError):
        data = DataDir(environment.data_dir().expanduser().resolve())
        is_ours = data.read_env().get("DATABASE_URL") == settings.DATABASE_URL
        if is_ours and ownership.is_owned(data):
            directory = str(data.root)
    return Location(server, sql("database")[0][0], machine, directory)


@functools.cache
def as_recorded() -> str:
    return msgspec.json.encode(here()).decode()
