"""The web server and its workers, in subprocesses."""

import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psutil
import pytest

from tests.service.live import wait_until


@pytest.mark.slow
def test_serve_names_the_missing_extra_and_help_loads_no_django(tmp_path):
    script = "import sys; sys.modules['django'] = None; from leafscout.cli import app; app()"
    command = [sys.executable, "-c", script]
    assert "serve" in subprocess.check_output([*command, "--help"], text=True)
    result = subprocess.run([*command, "serve", "--data", tmp_path], capture_output=True, text=True)
    assert result.returncode == 2
    assert "pip install '.[service]'" in result.stderr


@pytest.mark.slow
def test_a_command_creates_no_service_in_a_mistyped_directory(second_service, tmp_path):
    second_service.environment["LEAFSCOUT_DATABASE_URL"] = ""
    assert (
        "There is no service"
        in second_service.run_command("backup", "--out", tmp_path / "b.zip").stderr
    )
    assert not second_service.data_directory.exists()


@pytest.mark.slow
def test_the_server_listens_on_loopback_and_supervises_its_workers(service):
    service.start("--url", "https://advice.example.org")
    assert service.get_first_invitation().startswith("https://advice.example.org/join/")
    listening = [
        socket for socket in service.process.net_connections() if socket.status == "LISTEN"
    ]
    assert [socket.laddr.ip for socket in listening] == ["127.0.0.1"]
    with urlopen(f"{service.url}/sign-in/") as page:
        assert "Secure" in page.headers["Set-Cookie"]
        assert page.headers["Strict-Transport-Security"]
    with pytest.raises(HTTPError, match="400"):
        urlopen(Request(f"{service.url}/healthz", headers={"Host": "other.example.org"}))
    [first_worker] = wait_until(service.process.children)
    first_worker.kill()
    [second_worker] = wait_until(
        lambda: [child for child in service.process.children() if child != first_worker]
    )
    service.process.kill()
    wait_until(
        lambda: not second_worker.is_running() or second_worker.status() == psutil.STATUS_ZOMBIE, 20
    )
