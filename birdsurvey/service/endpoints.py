"""The watcher's HTTP endpoints: /metrics, /healthz and /readyz."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import MetricsHandler, disable_created_metrics

from birdsurvey.errors import UsageError
from birdsurvey.service.watcher import Watcher


@contextmanager
def serving(watcher: Watcher, host: str, port: int) -> Iterator[None]:
    class Handler(MetricsHandler):
        registry = watcher.metrics.registry
        timeout = 30

        def do_GET(self) -> None:
            route = self.path.partition("?")[0]
            if route == "/metrics":
                super().do_GET()
            elif route == "/healthz":
                _verdict(self, [] if watcher.is_alive() else ["The watcher is stuck."])
            elif route == "/readyz":
                _verdict(self, [f"No answer from {each}." for each in watcher.unreachable()])
            else:
                self.send_error(404)

    disable_created_metrics()  # type: ignore[no-untyped-call]
    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise UsageError(
            f"Cannot serve metrics on {host}:{port}: {error.strerror}. "
            "Choose another --metrics-port or --metrics-host."
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _verdict(handler: BaseHTTPRequestHandler, faults: list[str]) -> None:
    handler.send_response(503 if faults else 200)
    handler.send_header("Content-Type", "text/plain")
    handler.end_headers()
    handler.wfile.write(f"{' '.join(faults) or 'ok'}\n".encode())
