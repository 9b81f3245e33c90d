"""A webhook on loopback that records the notifications sent to it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextmanager
def serve_webhook():
    """Serve a webhook that responds once `can_respond` is set, with 503 if `is_refused`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            is_refused = server.is_refused(message)
            (server.refused if is_refused else server.received).append(message)
            server.can_respond.wait()
            self.send_response(503 if is_refused else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.is_refused = lambda _: False
        server.received = []
        server.refused = []
        server.can_respond = threading.Event()
        server.can_respond.set()
        server.address = f"json://user:secret@127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
