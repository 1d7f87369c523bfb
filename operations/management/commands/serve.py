import os
import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand
from django.db import connections

from operations import checks
from operations.local import python
from operations.management import arguments
from operations.production import launch


class Command(BaseCommand):
    help = "Check the settings and the stores, then become one of FlowRank's processes."

    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        roles = parser.add_subparsers(dest="role", required=True)
        web = roles.add_parser("web", help="the API, live boards and the console")
        web.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        web.add_argument("--port", type=arguments.port, default=8000, help="default: %(default)s")
        _add_processes(web, launch.default_web_processes())
        for name, (queue, processes) in launch.WORKERS.items():
            _add_processes(roles.add_parser(name, help=f"works the {queue} queue"), processes)
        roles.add_parser("beat", help="wakes the periodic tasks")

    def handle(self, *args: Any, role: str, **options: Any) -> None:
        tags = [checks.START, checks.SCHEMA, checks.SERVING]
        self.check(tags=tags, include_deployment_checks=True)
        connections.close_all()
        if role == "web":
            command = launch.web(options["host"], options["port"], options["processes"])
        elif role == "beat":
            command = launch.beat()
        else:
            command = launch.worker(role, options["processes"])
        launch.allow_many_connections()
        sys.stderr.flush()
        # exec keeps the pid, so a supervisor's signals reach the server itself.
        os.execve(sys.executable, command, python.environment())


def _add_processes(parser: ArgumentParser, default: int) -> None:
    parser.add_argument(
        "--processes", type=arguments.count, default=default, help="default: %(default)s"
    )
