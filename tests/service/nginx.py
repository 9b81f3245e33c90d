"""nginx with the manual's configuration, in front of a live service."""

import os
import re
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

# The directory of a certificate, which `scripts/with-nginx` makes. Without it, no proxy is used.
CERTIFICATE_DIRECTORY = os.environ.get("LEAFSCOUT_TEST_NGINX", "")
MANUAL_PATH = Path(__file__).parents[2] / "docs" / "deployment.md"
SPOOL_NAMES = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@contextmanager
def run_nginx(port, service_port):
    """Run nginx on the loopback `port` within the block."""
    server_block = (
        re.search(r"```nginx\n(.*?)```", MANUAL_PATH.read_text(), re.DOTALL)[1]
        .replace("listen 443", f"listen 127.0.0.1:{port}")
        .replace("/etc/letsencrypt/live/advice.example.org", CERTIFICATE_DIRECTORY)
        .replace("127.0.0.1:8000", f"127.0.0.1:{service_port}")
    )
    spool_paths = "".join(f"{name}_temp_path {name};" for name in SPOOL_NAMES)
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}"
            f"http {{ access_log off; {spool_paths} {server_block} }}"
        )
        command = ["nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
        with subprocess.Popen(command) as process:
            try:
                yield
            finally:
                process.kill()
