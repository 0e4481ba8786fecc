"""A proxy in front of the test's own MinIO that fails as S3 does."""

import http.client
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

ERRORS = {"SlowDown": 503, "ExpiredToken": 400, "AccessDenied": 403}


@contextmanager
def flaky_s3(upstream, fault):
    """Yields the proxy's URL. `fault(request)` gives None, "drop", or one of ERRORS."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            kind = fault(self)
            if kind in ERRORS:
                text = f"<?xml version='1.0'?><Error><Code>{kind}</Code></Error>".encode()
                return self.answer(ERRORS[kind], [("Content-Length", len(text))], text)
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            with closing(http.client.HTTPConnection(urlsplit(upstream).netloc)) as minio:
                minio.request(self.command, self.path, body, headers)
                reply = minio.getresponse()
                data = reply.read()
            headers = [pair for pair in reply.getheaders() if pair[0] != "Transfer-Encoding"]
            if not reply.getheader("Content-Length"):
                headers.append(("Content-Length", len(data)))
            self.close_connection = kind == "drop"
            return self.answer(reply.status, headers, data[: len(data) // 2] if kind else data)

        def answer(self, status, headers, data):
            self.send_response_only(status)
            for name, value in headers:
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
