"""Services in subprocesses, on SQLite or on a new PostgreSQL database."""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit
from urllib.request import urlopen

import psutil
import psycopg

from tests.service import nginx

# A server on which databases may be made. Without it, SQLite is used.
POSTGRES_URL = os.environ.get("LEAFSCOUT_TEST_POSTGRES", "")


def make_database_url(server):
    """Return the URL of a database that does not exist yet; empty for SQLite."""
    return server and urlsplit(server)._replace(path=f"/test_{secrets.token_hex(6)}").geturl()


@contextmanager
def create_database(server, url=None):
    def execute(statement):
        if server:
            with psycopg.connect(server, autocommit=True) as connection:
                connection.execute(statement.format(urlsplit(url).path[1:]))

    url = url or make_database_url(server)
    execute("CREATE DATABASE {}")
    try:
        yield url
    finally:
        execute("DROP DATABASE {} WITH (FORCE)")


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} s"
        time.sleep(0.2)
    return result


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Service:
    """`leafscout serve` and the `leafscout service` commands, on one directory and database."""

    def __init__(self, data_directory, database_url="", **variables):
        self.data_directory = data_directory
        self.port = find_free_port()
        self.process = None
        self.url = f"http://127.0.0.1:{self.port}"
        self._proxy_port = None
        self._exit_stack = ExitStack()
        self.log_path = data_directory.with_suffix(".log")
        self.log_path.unlink(missing_ok=True)  # tests share the data directory
        self.environment = {
            **os.environ,
            "LEAFSCOUT_SECRET_KEY": "",
            "LEAFSCOUT_FOLDER": str(data_directory),
            "LEAFSCOUT_DATABASE_URL": database_url,
            **variables,
        }

    def run_command(self, *arguments, **options):
        command = [sys.executable, "-m", "leafscout", "service", *map(str, arguments)]
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, **options
        )

    def start(self, *arguments):
        command = [sys.executable, "-m", "leafscout", "serve", "--port", str(self.port), *arguments]
        if nginx.CERTIFICATE_DIRECTORY and "--url" not in arguments:
            self._start_proxy()
        with self.log_path.open("a") as log_file:
            self.process = psutil.Popen(command, env=self.environment, stderr=log_file)
        wait_until(lambda: self.process.poll() is not None or self.get_health())
        assert self.process.poll() is None, self.log_path.read_text()
        return self

    def _start_proxy(self):
        if self._proxy_port is None:
            self._proxy_port = find_free_port()
            self._exit_stack.enter_context(nginx.run_nginx(self._proxy_port, self.port))
            self.url = self.environment["LEAFSCOUT_URL"] = f"https://127.0.0.1:{self._proxy_port}"

    def get_health(self):
        with suppress(OSError), urlopen(f"{self.url}/healthz") as response:
            return json.load(response)

    def wait_until_idle(self, timeout_seconds=120):
        wait_until(lambda: self.get_health()["jobs"] == 0, timeout_seconds)

    def get_first_invitation(self):
        return re.search(r"one-time link: (\S+)", self.log_path.read_text())[1]

    def kill(self, *, server=True):
        """Send SIGKILL to the workers and, with `server`, to the web server."""
        children = self.process.children(recursive=True)
        for process in [*children, self.process] if server else children:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if server:
            self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._exit_stack.close()
        if self.process and self.process.poll() is None:
            self.kill()
