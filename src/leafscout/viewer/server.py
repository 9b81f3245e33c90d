"""The viewer's HTTP server: loopback only, with every path under a random token."""

import secrets
import threading
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import override

from flask import Flask, Response, abort, jsonify, send_from_directory
from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from leafscout.errors import LeafscoutError
from leafscout.io.storage_errors import describe_storage_error
from leafscout.viewer.routes import SESSION_KEY, routes
from leafscout.viewer.session import ViewerSession

_HOST = "127.0.0.1"
_TOKEN_BYTES = 24
_MAX_REQUEST_BYTES = 20_000_000
_POLL_SECONDS = 0.1  # a wait without a timeout would block Ctrl-C on Windows
_STATIC_DIRECTORY = Path(__file__).with_name("static")
# Stated here, because `mimetypes` reads the Windows registry, where scripts may be text/plain.
_STATIC_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def serve_session(session: ViewerSession, on_page: Callable[[str], object]) -> None:
    """Call `on_page` with the page's URL, and serve `session` until its stop event is set."""
    token = secrets.token_urlsafe(_TOKEN_BYTES)
    app = create_app(session, token)
    server = make_server(_HOST, 0, app, threaded=True, request_handler=_SilentRequestHandler)
    threading.Thread(target=server.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()
    try:
        on_page(f"http://{_HOST}:{server.server_port}/{token}/")
        while not session.stop_event.wait(_POLL_SECONDS):
            pass
    finally:
        server.shutdown()
        session.close()


def create_app(session: ViewerSession, token: str) -> Flask:
    """Return the application that serves `session` under ``/<token>/``."""
    app = Flask(__name__, static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES, TRUSTED_HOSTS=[_HOST])
    app.extensions[SESSION_KEY] = session
    app.register_blueprint(routes, url_prefix=f"/{token}/api")

    @app.get(f"/{token}/")
    @app.get(f"/{token}/static/<path:name>")
    def get_static_file(name: str = "index.html") -> Response:
        mimetype = _STATIC_TYPES.get(Path(name).suffix) or abort(HTTPStatus.NOT_FOUND)
        return send_from_directory(_STATIC_DIRECTORY, name, mimetype=mimetype)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_SECURITY_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(LeafscoutError)
    def describe_error(error: LeafscoutError) -> tuple[Response, int]:
        return jsonify(error=str(error)), HTTPStatus.BAD_REQUEST

    @app.errorhandler(OSError)
    def describe_os_error(error: OSError) -> tuple[Response, int]:
        return jsonify(error=describe_storage_error(error)), HTTPStatus.BAD_REQUEST

    @app.errorhandler(HTTPException)
    def describe_http_error(error: HTTPException) -> tuple[Response, int]:
        return jsonify(error=error.description), error.code or HTTPStatus.BAD_REQUEST

    return app


class _SilentRequestHandler(WSGIRequestHandler):
    @override
    def log(self, type: str, message: str, *args: object) -> None:
        """Suppress the access log, which would hold the token."""
