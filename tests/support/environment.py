"""Paths and external requirements of the tests."""

import os
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parents[2]
STORED_DIRECTORY = REPOSITORY_ROOT / "tests" / "stored"
STORED_TAGGERS_DIRECTORY = REPOSITORY_ROOT / "tests" / "stored-taggers"


def skip_missing_requirement(reason):
    """Skip a test that needs something outside the repository, or fail it in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
