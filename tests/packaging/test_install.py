"""The package as users get it, run outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.drawing import save_leaf
from tests.support.environment import REPOSITORY_ROOT, skip_missing_requirement

PYPROJECT = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text("utf-8"))


def run_pip(*arguments, **options):
    command = [sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps"]
    subprocess.run(command, check=True, **options)


def build_wheel(directory):
    if not shutil.which("npm"):
        skip_missing_requirement("no npm on PATH")
    run_pip("wheel", REPOSITORY_ROOT, "--wheel-dir", directory)
    return next(directory.glob("*.whl"))


def get_git_url():
    if not (REPOSITORY_ROOT / ".git").exists():
        skip_missing_requirement("not a git checkout")
    return f"git+{REPOSITORY_ROOT.as_uri()}"


def get_environment_without_node(directory):
    """Return an environment whose `PATH` has git but not Node.js."""
    git_path = Path(shutil.which("git") or skip_missing_requirement("no git on PATH"))
    if os.name == "nt":  # git has a directory of its own, and links need a privilege
        return {**os.environ, "PATH": str(git_path.parent)}
    directory.mkdir()
    (directory / "git").symlink_to(git_path)
    return {**os.environ, "PATH": str(directory)}


def fetch_app_page(executable, working_directory, environment):
    """Start `serve`, and return its startup messages and its response at /app/."""
    command = [executable, "serve", "--port", "0", "--workers", "0", "--data", "data"]
    environment = {name: value for name, value in environment.items() if "LEAFSCOUT" not in name}
    with subprocess.Popen(
        command, cwd=working_directory, env=environment, text=True, stderr=subprocess.PIPE
    ) as server:
        try:
            messages = ""
            while not (match := re.search(r"Serving http://(\S+)", messages)):
                messages += server.stderr.readline() or pytest.fail(messages)
            with closing(HTTPConnection(match[1])) as connection:
                connection.request("GET", "/app/")
                return messages, connection.getresponse().read().decode()
        finally:
            server.kill()


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize("has_app", [True, False], ids=["wheel", "git URL"])
def test_an_installed_copy_measures_severity_and_has_the_app_if_built_with_node(tmp_path, has_app):
    site_directory = tmp_path / "site"
    source = build_wheel(tmp_path) if has_app else get_git_url()
    install_environment = get_environment_without_node(tmp_path / "bin")
    run_pip("install", source, "--target", site_directory, env=install_environment)
    assert (site_directory / "leafscout/py.typed").exists()

    environment = {**os.environ, "PYTHONPATH": str(site_directory)}
    run_installed = partial(subprocess.check_output, cwd=tmp_path, env=environment, text=True)
    package_path = run_installed([sys.executable, "-c", "import leafscout as m; print(m.__file__)"])
    assert package_path.startswith(str(site_directory))

    executable = site_directory / "bin/leafscout"
    save_leaf(tmp_path / "a.jpg", 20)
    run_installed([executable, "severity", "a.jpg", "--out", "out"])
    table = pd.read_csv(tmp_path / "out/severity.csv")
    assert table["severity_percent"][0] == pytest.approx(20, abs=3)

    messages, page = fetch_app_page(executable, tmp_path, environment)
    assert ("Install Node.js" in messages) != has_app
    assert ("Install Node.js" in page) != has_app
    assert ("manifest.webmanifest" in page) == has_app
    assert any(site_directory.glob("leafscout/service/app/built/app/runtime/*.gz")) == has_app


def test_the_dev_extra_equals_the_dev_group_plus_torch():
    groups = PYPROJECT["dependency-groups"]
    expected = {name for include in groups["dev"] for name in groups[include["include-group"]]}
    extra = PYPROJECT["project"]["optional-dependencies"]["dev"]
    assert set(extra) == {"leafscout[torch]", *expected}


def test_the_lock_satisfies_pyproject_with_hashes_and_no_address():
    lock = (REPOSITORY_ROOT / "requirements.lock").read_text("utf-8")
    entries = lock.replace("\\\n", "").splitlines()
    assert "/" not in lock
    assert all("--hash=sha256:" in entry for entry in entries)
    versions = dict(entry.split()[0].split("==") for entry in entries)
    extras = PYPROJECT["project"]["optional-dependencies"]
    declared = [text for name in extras.keys() - {"training"} for text in extras[name]]
    for requirement in map(Requirement, [*PYPROJECT["project"]["dependencies"], *declared]):
        if requirement.name != "leafscout":
            assert versions[canonicalize_name(requirement.name)] in requirement.specifier
