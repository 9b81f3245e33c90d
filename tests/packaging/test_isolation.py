"""With cached weights, a run attempts no connection and writes only to its output and cache."""

import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from huggingface_hub import constants
from PIL import Image

from leafscout.backbones.weights import find_backbone
from tests.support.classes import draw_stored_tagger_leaf
from tests.support.environment import STORED_TAGGERS_DIRECTORY, skip_missing_requirement

pytestmark = pytest.mark.slow

UNSHARE_NETWORK_COMMAND = ["unshare", "--map-root-user", "--net"]
LIBRARY_SCRIPT = """
import leafscout
leafscout.extract_features("../photos", workers=1).to_csv("../out/features.csv")
"""
LINGERING_COMMAND_SCRIPT = """
import atexit, time
atexit.register(time.sleep, 12)  # ONNX Runtime's uploader first connects after 9 seconds
from leafscout.cli import app
app()
"""


@pytest.fixture
def run_isolated(tmp_path):
    """Return a function that runs Python with no network and checks what it connected to."""
    if sys.platform != "linux":
        pytest.skip("network namespaces need Linux")
    if not (shutil.which("strace") and shutil.which("unshare")):
        skip_missing_requirement("no strace or unshare on PATH")
    if subprocess.call([*UNSHARE_NETWORK_COMMAND, "true"]):
        pytest.skip("this user may not create a network namespace")
    find_backbone("dinov2-s")
    for name in ("home", "temporary", "working", "photos", "out"):
        (tmp_path / name).mkdir()
    for seed in range(2):
        Image.fromarray(draw_stored_tagger_leaf(seed, spotted=True)).save(
            tmp_path / f"photos/{seed}.png"
        )
    environment = {
        **{name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ},
        "HOME": str(tmp_path / "home"),
        "TMPDIR": str(tmp_path / "temporary"),
        "LEAFSCOUT_CACHE": str(tmp_path / "cache"),
        "HF_HUB_CACHE": constants.HF_HUB_CACHE,
    }
    trace_path = tmp_path / "trace"
    tracer = ["strace", "-f", "--seccomp-bpf", "-e", "connect,sendto,sendmsg,sendmmsg", "-o"]

    def run_python(*arguments):
        command = [*UNSHARE_NETWORK_COMMAND, *tracer, trace_path, sys.executable, *arguments]
        subprocess.run(command, cwd=tmp_path / "working", env=environment, check=True)
        assert [line for line in trace_path.read_text().splitlines() if "AF_INET" in line] == []
        for name in ("home", "temporary", "working"):
            assert list((tmp_path / name).rglob("*")) == []
        assert len(list((tmp_path / "photos").rglob("*"))) == 2

    return run_python


def test_library_call_is_isolated(run_isolated, tmp_path):
    run_isolated("-c", LIBRARY_SCRIPT)
    assert len(pd.read_csv(tmp_path / "out/features.csv").dropna()) == 2


def test_command_and_its_workers_are_isolated(run_isolated, tmp_path):
    options = [
        "--model",
        STORED_TAGGERS_DIRECTORY / "first.tagger",
        "--out",
        "../out",
        "--workers",
        "2",
    ]
    run_isolated("-c", LINGERING_COMMAND_SCRIPT, "tag", "../photos", *options)
    assert pd.read_csv(tmp_path / "out/tags.csv")["status"].tolist() == ["ok", "ok"]


def test_severity_is_isolated(run_isolated, tmp_path):
    run_isolated("-m", "leafscout", "severity", "../photos", "--out", "../out")
    assert len(pd.read_csv(tmp_path / "out/severity.csv")) == 2
