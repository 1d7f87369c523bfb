import asyncio
import os
import re
from argparse import ArgumentTypeError
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db import connections

from foundation.monitoring import logs
from operations import checks
from operations.management.base import FlowRankCommand
from scoring.consuming import configuration, lag
from scoring.consuming.submitting import KEY_VARIABLE, sender_of


def topic(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", text):
        raise ArgumentTypeError(f"{text!r} is not a topic's name: use letters, digits and ._-")
    return text


class Command(FlowRankCommand):
    help = f"Accept events from Kafka, under the server key in {KEY_VARIABLE}, until stopped."

    confirms_writes = False  # Each batch is confirmed.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("topics", nargs="+", type=topic, metavar="topic")
        parser.add_argument(
            "--config",
            type=Path,
            metavar="FILE",
            help="librdkafka's settings, as name=value lines. Variables such as "
            f"{configuration.PREFIX}BOOTSTRAP_SERVERS win over it.",
        )
        parser.add_argument(
            "--retire",
            action="store_true",
            help="read nothing, and stop seasons from waiting for these topics",
        )

    def handle(self, *, topics: list[str], config: Path | None, retire: bool, **_: Any) -> None:
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if retire:
            sender = asyncio.run(sender_of(key))
            for name in topics:
                count = lag.retire(sender.game_id, name)
                self.stdout.write(f"{name}: no longer waiting for {count} partitions.")
            return
        if find_spec("confluent_kafka") is None:
            raise CommandError("Reading Kafka needs an extra: pip install 'flowrank[kafka]'")
        from scoring.consuming.consumer import Consumer

        try:
            settings = configuration.read(config, os.environ)
            self.check(tags=[checks.START, checks.SCHEMA], include_deployment_checks=True)
            connections.close_all()
            logs.log_as_server()
            consumer = Consumer(key)
            asyncio.run(consumer.run(sorted(set(topics)), settings))
        except configuration.ConsumerError as error:
            raise CommandError(error) from None
