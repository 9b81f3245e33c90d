import os
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings

import leafscout  # noqa: F401  (turns telemetry off before a test module imports onnxruntime)
from tests.support.browser import launch_browser, open_checked_page
from tests.support.environment import REPOSITORY_ROOT, skip_missing_requirement

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

DATA_DIRECTORY = Path(os.environ.get("LEAFSCOUT_DATA", REPOSITORY_ROOT.parent / "shared" / "data"))
FIXTURE_MARKERS = {"page": "browser", "data": "slow"}
MARKER_COSTS = {"slow": 5, "browser": 10, "network": 20}  # relative to an unmarked test


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark tests by their fixtures before `-m` selects them, and put the slowest files first.

    xdist assigns files in this order, so that no process starts a long file near the end.
    """
    file_costs = Counter()
    for item in items:
        for fixture_name, marker_name in FIXTURE_MARKERS.items():
            if fixture_name in item.fixturenames:
                item.add_marker(marker_name)
        if item.path.stem.endswith("_browser"):
            item.add_marker("browser")
        costs = [MARKER_COSTS.get(marker.name, 1) for marker in item.iter_markers()]
        file_costs[item.path] += max(costs, default=1)
    if "PYTEST_XDIST_WORKER" in os.environ:
        items.sort(key=lambda item: -file_costs[item.path])


@pytest.fixture(scope="session")
def data():
    """Return the directory of real annotated photos."""
    if not DATA_DIRECTORY.is_dir():
        skip_missing_requirement(
            f"no real photos at {DATA_DIRECTORY}; set LEAFSCOUT_DATA to their directory"
        )
    return DATA_DIRECTORY


@pytest.fixture(scope="session", autouse=True)
def feature_cache(tmp_path_factory):
    """Keep the tests from reading or writing the user's cache."""
    os.environ["LEAFSCOUT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def empty_cache_directory(tmp_path_factory, monkeypatch):
    """Give one test a user cache of its own, and return its directory."""
    directory = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("LEAFSCOUT_CACHE", str(directory))
    return directory


@pytest.fixture
def page():
    """Yield a Chromium page that fails the test on a script error or an external request."""
    with launch_browser() as browser, open_checked_page(browser) as page:
        yield page
