"""The web server, and the supervision of its worker processes."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import TypedDict

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import reverse
from waitress.server import create_server

from leafscout.errors import LeafscoutError
from leafscout.service import limits
from leafscout.service.app import shell
from leafscout.service.domain.tokens import invite_administrator
from leafscout.service.runtime.startup import verify_storage

_THREAD_COUNT = 8
_FAULT_EXIT_STATUS = 2
_RESTART_SECONDS = 1
_FAULT_RESTART_SECONDS = 15
_MAX_CONNECTIONS = 400
_DESCRIPTORS_PER_CONNECTION = 3  # the socket, and spool files for the request and the response
_RESERVED_DESCRIPTORS = 100  # for the threads' database connections and open files


class _ProxyOptions(TypedDict, total=False):
    trusted_proxy: str
    trusted_proxy_headers: str


def run_server(
    host: str, port: int, worker_count: int, print_message: Callable[[str], None]
) -> None:
    """Serve until interrupted. Waitress buffers requests, so a slow client holds no thread."""
    verify_storage()
    if host not in ("127.0.0.1", "localhost", "::1") and not settings.HTTPS:
        print_message(
            "Warning: passwords and photos will travel unencrypted. See docs/deployment.md."
        )
        if not settings.PUBLIC_URL:
            settings.ALLOWED_HOSTS = ["*"]
    try:
        server = create_server(
            get_wsgi_application(),
            host=host,
            port=port,
            threads=_THREAD_COUNT,
            connection_limit=_reserve_file_descriptors(),
            asyncore_use_poll=True,
            max_request_body_size=limits.MAX_REQUEST_BYTES,
            url_scheme="https" if settings.HTTPS else "http",
            **_get_proxy_options(),
        )
    except (OSError, ValueError) as error:
        raise LeafscoutError(
            f"Cannot listen on {host}:{port} ({error}). Choose another --host or --port."
        ) from None
    url_host = f"[{host}]" if ":" in host else host
    address = settings.PUBLIC_URL or f"http://{url_host}:{getattr(server, 'effective_port', port)}"
    if code := invite_administrator():
        link = address + reverse("join", args=[code])
        print_message(f"Create the administrator with this one-time link: {link}")
    print_message(
        f"The farmers' app is at {address}/app/." if shell.is_built() else shell.NOT_BUILT_MESSAGE
    )
    if not settings.HTTPS:
        print_message(shell.HTTPS_REQUIRED_MESSAGE)
    print_message(f"Serving {address} from {settings.DATA_DIRECTORY}. Ctrl-C stops it.")
    for _ in range(worker_count):
        threading.Thread(target=_supervise_worker, daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server.run()


def _reserve_file_descriptors() -> int:
    """Raise the soft limit on open files (256 on macOS); return how many connections it allows."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    descriptor_count = _RESERVED_DESCRIPTORS + _MAX_CONNECTIONS * _DESCRIPTORS_PER_CONNECTION
    if hard_limit != resource.RLIM_INFINITY:
        descriptor_count = min(descriptor_count, hard_limit)
    if soft_limit != resource.RLIM_INFINITY and soft_limit < descriptor_count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (descriptor_count, hard_limit))
    return max(
        _THREAD_COUNT, (descriptor_count - _RESERVED_DESCRIPTORS) // _DESCRIPTORS_PER_CONNECTION
    )


def _get_proxy_options() -> _ProxyOptions:
    """Return Waitress's options to take client addresses from the HTTPS proxy, if there is one."""
    if not settings.HTTPS:
        return {}
    proxy_address = os.environ.get("LEAFSCOUT_PROXY", "127.0.0.1")
    return {"trusted_proxy": proxy_address, "trusted_proxy_headers": "x-forwarded-for"}


def _supervise_worker() -> None:
    """Run a worker and restart it on exit. It stops when this process closes its stdin."""
    command = [sys.executable, "-m", "leafscout", "service", "worker", "--attached"]
    while True:
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as worker:
            worker.wait()
        has_fault = worker.returncode == _FAULT_EXIT_STATUS
        time.sleep(_FAULT_RESTART_SECONDS if has_fault else _RESTART_SECONDS)
