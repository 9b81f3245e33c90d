"""The driver, used by a caller that stores the state itself."""

from datetime import datetime

import pytest

from leafscout import LeafscoutError
from leafscout.monitoring.driver import SeriesDriver
from tests.support.camera import (
    draw_frame,
    save_frames,
)


def test_a_series_continues_from_the_serialized_state(tmp_path):
    save_frames(tmp_path, [draw_frame(), draw_frame(5), draw_frame(5), draw_frame()])
    state = None
    results = []
    for index, hour in enumerate([6, 9, 12, 7]):
        driver = SeriesDriver(state)
        frame_time = datetime(2024, 6, 1, hour)
        results.append(
            driver.process_file(tmp_path / f"f{index}.png", name=str(index), time=frame_time)
        )
        state = driver.serialize_state()
    assert [result.status for result in results] == ["ok", "ok", "ok", "late"]
    assert [[event.kind for event in result.events] for result in results] == [
        [],
        [],
        ["yellowing"],
        [],
    ]
    assert results[2].severity_percent == pytest.approx(5, abs=1)
    assert results[3].severity_percent is None
    with pytest.raises(LeafscoutError, match="damaged"):
        SeriesDriver(state[:-99])


def test_an_unexpected_error_reaches_the_caller():
    def load():
        raise MemoryError

    with pytest.raises(MemoryError):
        SeriesDriver(None).process_frame(load, name="f0", time=None, is_timed=False)
