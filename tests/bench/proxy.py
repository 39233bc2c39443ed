"""A loopback proxy that holds each request back, as the distance to S3 would."""

import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from select import select


class DelayingProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, upstream_port: int, delay_seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.endpoint = f"http://127.0.0.1:{self.server_address[1]}"
        self.upstream_port = upstream_port
        self.delay_seconds = delay_seconds
        self.requests = 0
        self.most_at_once = 0
        self._unanswered = 0
        self._lock = threading.Lock()

    def asked(self) -> None:
        with self._lock:
            self.requests += 1
            self._unanswered += 1
            self.most_at_once = max(self.most_at_once, self._unanswered)

    def answered(self) -> None:
        with self._lock:
            self._unanswered -= 1


class Relay(socketserver.BaseRequestHandler):
    """HTTP/1.1 clients wait for each answer, so the first bytes after one begin a new request: nothing is parsed."""

    server: DelayingProxy

    def handle(self) -> None:
        client, waiting = self.request, False
        with socket.create_connection(("127.0.0.1", self.server.upstream_port)) as upstream, suppress(ConnectionError):
            for end in client, upstream:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (sender := select([upstream, client], [], [])[0][0]).recv(1 << 18):
                if sender is client and not waiting:
                    self.server.asked()
                    time.sleep(self.server.delay_seconds)
                elif sender is upstream and waiting:
                    self.server.answered()
                waiting = sender is client
                (upstream if waiting else client).sendall(data)
        if waiting:
            self.server.answered()


@contextmanager
def delaying_proxy(upstream_port: int, delay_seconds: float) -> Iterator[DelayingProxy]:
    with DelayingProxy(upstream_port, delay_seconds) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
