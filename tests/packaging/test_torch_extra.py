"""PyTorch and timm are optional: few modules import them, and their absence is explained."""

import json
import subprocess
import sys

import pytest

from leafscout.backbones import devices
from tests.support.commands import run_command
from tests.support.drawing import save_leaf
from tests.support.environment import STORED_TAGGERS_DIRECTORY

DEFAULT_JOBS_SCRIPT = """
import importlib, pathlib, sys
import leafscout

TORCH_MODULES = ("backbones.dinov2_gpu", "backbones.timm_networks", "segmentation.convolutional")
root = pathlib.Path(leafscout.__file__).parent
for path in root.rglob("[!_]*.py"):
    name = ".".join(path.relative_to(root).with_suffix("").parts)
    if name not in TORCH_MODULES and not name.startswith("service."):  # needs Django's setup
        importlib.import_module(f"leafscout.{name}")
leafscout.measure_severity("a.jpg", workers=1)
leafscout.segment_photos("a.jpg", workers=1)
leafscout.tag_photos("a.jpg", sys.argv[1], workers=1)
leafscout.export_tagger(sys.argv[1], "exported")
print([name for name in ("timm", "torch") if name in sys.modules])
"""


@pytest.fixture
def without_torch(monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "find_spec", lambda _: None)
    monkeypatch.setenv("LEAFSCOUT_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    save_leaf(tmp_path / "a.jpg", 20)


@pytest.mark.slow
def test_default_jobs_do_not_import_torch(tmp_path):
    save_leaf(tmp_path / "a.jpg", 20)
    command = [sys.executable, "-c", DEFAULT_JOBS_SCRIPT, STORED_TAGGERS_DIRECTORY / "first.tagger"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == "[]"


@pytest.mark.parametrize(
    "arguments",
    [
        "segment --method reference",
        "severity --classifier segments --method reference --device cpu",
        "cluster --backbone resnet-50",
        "cluster --backbone resnet18.a1_in1k",
        "cluster --backbone weights",
        "cluster --device cuda",
    ],
)
def test_a_torch_feature_names_the_install_command(without_torch, tmp_path, arguments):
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/config.json").write_text(json.dumps({"architecture": "resnet18"}))
    (tmp_path / "weights/model.safetensors").touch()
    result = run_command(*arguments.split(), "a.jpg", "--out", "out")
    assert result.exit_code == 2
    assert 'pip install ".[torch]"' in result.output


def test_auto_uses_the_cpu_on_a_gpu_machine_without_torch(without_torch, monkeypatch):
    monkeypatch.setattr(devices.shutil, "which", lambda name: name)
    assert devices.resolve_dinov2_device("auto") == "cpu"
