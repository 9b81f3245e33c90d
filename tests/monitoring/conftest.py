"""Fixtures for all the tests of monitoring."""

import pytest

from leafscout.monitoring import (
    file_watcher,
    notifications,
    watch_loop,
)
from leafscout.monitoring.tracking.frame_measurement import FrameMeasurer
from tests.support.color_measurer import ColorMeasurer
from tests.support.patch_features import cache_patch_features  # noqa: F401


@pytest.fixture
def measurer(monkeypatch):
    """Replace the tissue network with a `ColorMeasurer`, and return that."""
    color_measurer = ColorMeasurer()
    monkeypatch.setattr(FrameMeasurer, "measure_frame", color_measurer.measure_frame)
    monkeypatch.setattr(FrameMeasurer, "detect_objects", color_measurer.detect_objects)
    return color_measurer


@pytest.fixture(autouse=True)
def shorten_delays(monkeypatch):
    monkeypatch.setattr(file_watcher, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(watch_loop, "_POLL_SECONDS", 0.05)
    monkeypatch.setattr(notifications, "_INITIAL_BACKOFF_SECONDS", 0.05)
