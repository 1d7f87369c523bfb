"""The process that keeps the web processes running, and its port."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress

from operations.local import ports
from operations.production import launch
from tests.operations.test_server import opened
from tests.support.waiting import eventually


@contextmanager
def started(port):
    command = launch.web(ports.HOST, port, 1)
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as server:
        try:
            yield server
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def is_listening(port):
    with suppress(ConnectionError), opened(port):
        return True
    return False


def test_second_server_on_a_port_is_refused(service):
    port = ports.any_free()
    with started(port):
        eventually(lambda: is_listening(port), 60)
        with started(port) as second:
            assert second.wait(30) == 1
            assert b"Address already in use" in second.stderr.read()


def test_one_of_two_servers_that_start_together_is_refused(service):
    port = ports.any_free()
    with started(port) as first, started(port) as second:
        eventually(lambda: {first.poll(), second.poll()} == {None, 1}, 20)
        eventually(lambda: is_listening(port), 60)


def test_web_processes_stop_when_their_parent_is_killed(service):
    port = ports.any_free()
    with started(port) as server:
        eventually(lambda: is_listening(port), 60)
        server.kill()
        eventually(lambda: not is_listening(port))
