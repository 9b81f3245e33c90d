"""The lifetime of temporary output directories."""

import gc
import subprocess
import sys
from pathlib import Path

import pytest

from leafscout import measure_severity
from leafscout.demo.synthetic_leaves import draw_leaf
from leafscout.execution.output_directory import OutputDirectory

RETAINING_SCRIPT = """
from leafscout.execution.output_directory import OutputDirectory
output_directory = OutputDirectory(None)
output_directory.retain_until_exit()
path = output_directory.path
del output_directory
assert path.is_dir()
print(path)
"""


def test_temporary_directory_is_deleted_with_its_object():
    output_directory = OutputDirectory(None)
    path = output_directory.path
    assert path.is_dir()
    del output_directory
    gc.collect()
    assert not path.exists()


@pytest.mark.slow
def test_retained_directory_is_deleted_at_exit():
    output = subprocess.check_output([sys.executable, "-c", RETAINING_SCRIPT], text=True)
    path = Path(output.strip())
    assert path.parent.is_dir()
    assert not path.exists()


def test_severity_directory_outlives_its_result():
    path = measure_severity(draw_leaf(10, width=320).rgb, setting="plain").output_directory
    gc.collect()
    assert (path / "masks" / "0.png").is_file()
