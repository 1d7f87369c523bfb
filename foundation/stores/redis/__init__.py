"""Redis: blocking calls for workers, and shared pipelines for a web process.

There are two stores, which are one Redis unless INDEX_REDIS_URL says otherwise:

    index    the ranking indexes; it may be a cluster
    common   all the small keys, beside Celery's queues and the channel layer

The function `send`, and a `Script` that names no store, use the index's.
"""

import functools
import hashlib
import re
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import redis
from django.conf import settings

from foundation.stores.redis import shortages
from foundation.stores.redis.commands import Argument as Argument
from foundation.stores.redis.commands import Command as Command
from foundation.stores.redis.commands import in_parts as in_parts
from foundation.stores.redis.commands import script_sources, without_errors
from foundation.stores.redis.nodes import Node as Node
from foundation.stores.redis.routes import route_to
from foundation.stores.redis.shared_pipeline import Answer


class Store:
    """Each command goes to the server that holds its key, which follows the command's name.

    A script goes by its first key. Send a command with no key, such as SCAN, to the `primaries`.
    """

    def __init__(self, setting: str) -> None:
        self._setting = setting

    @functools.cached_property
    def url(self) -> str:
        return str(getattr(settings, self._setting))

    def send(self, commands: Sequence[Command]) -> list[Any]:
        """Blocks, and runs no command twice. Raises the first error once the rest have run.

        They may be for different slots. Each server runs its own in order, but one that it turns
        away (a script that it has lost, or keys that are being moved) is run after the others.
        """
        return without_errors(self.send_each(commands))

    def send_each(self, commands: Sequence[Command]) -> list[Any]:
        """As `send`, with a `RedisError` in the place of each reply that failed."""
        try:
            replies = route_to(self.url).send_each(commands) if commands else []
        except redis.RedisError as error:
            return [error] * len(commands)
        if redis.OutOfMemoryError in map(type, replies):
            shortages.note(shortages.REDIS_FULL)
        return replies

    async def call(self, command: Command, weight: int = 1) -> Any:
        """Shares a round trip with other callers. The command must be safe to repeat."""
        return (await self.call_with_run(command, weight))[0]

    def call_with_run(self, command: Command, weight: int = 1) -> Awaitable[Answer]:
        """As `call`, and also gives the run of the server that answered."""
        return route_to(self.url).call(command, weight)

    def primaries(self) -> list[Node]:
        return route_to(self.url).primaries()

    def run_id(self, key: bytes) -> bytes:
        """Names this run of the key's server. A restart, a failover or a move changes it."""
        return route_to(self.url).primary_of(key).run_id()

    def run_ids(self, keys: Sequence[bytes]) -> list[bytes | None]:
        """Asks each server once. A key whose server cannot be reached gets None."""
        route, run_of = route_to(self.url), functools.cache(_run_if_reached)
        found: list[bytes | None] = [None] * len(keys)
        for at, key in enumerate(keys):
            with suppress(redis.RedisError):
                found[at] = run_of(route.primary_of(key))
        return found

    def runs(self) -> dict[Node, bytes]:
        return {node: run for node in self.primaries() if (run := _run_if_reached(node))}


def _run_if_reached(node: Node) -> bytes | None:
    with suppress(redis.RedisError):
        return node.run_id()
    return None


index = Store("INDEX_REDIS_URL")
common = Store("REDIS_URL")

send = index.send


def client() -> redis.Redis:
    """redis-py's own commands, on the present primary of `common`."""
    return common.primaries()[0].client


class Script:
    """A Lua script from a file beside the module that calls it. Its keys share a hash tag.

    A line `--include NAME.lua` stands for the text of that file.
    """

    def __init__(self, module_file: str, name: str, store: Store = index) -> None:
        def text_of(file: str) -> str:
            return Path(module_file).with_name(file).read_text("utf-8")

        text = text_of(f"{name}.lua")
        source = re.sub(r"(?m)^--include (\S+)$", lambda line: text_of(line[1]), text).encode()
        self.sha = hashlib.sha1(source, usedforsecurity=False).hexdigest()
        self._store = store
        script_sources[self.sha] = source

    def command(self, keys: Sequence[Argument], args: Sequence[Argument]) -> Command:
        return (b"EVALSHA", self.sha, len(keys), *keys, *args)

    def __call__(self, keys: Sequence[Argument], args: Sequence[Argument]) -> Any:
        return self._store.send([self.command(keys, args)])[0]
