"""One address on loopback that can be led to another server, as a managed Redis's is."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class _Link(BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target)) as far:
            other_end = {self.request: far, far: self.request}
            for each in other_end:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for source in select.select(list(other_end), [], [])[0]:
                    if not (chunk := source.recv(65536)):
                        return
                    other_end[source].sendall(chunk)


class _Address(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


@contextmanager
def moving_address(target_port):
    """Set its `target` to move it. Connections that are open stay with the server they have."""
    with _Address(("127.0.0.1", 0), _Link) as address:
        address.target, address.port = target_port, address.server_address[1]
        thread = threading.Thread(target=address.serve_forever, args=(0.05,))
        thread.start()
        try:
            yield address
        finally:
            address.shutdown()
            thread.join()
