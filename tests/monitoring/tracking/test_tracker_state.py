"""The clock of a series."""

from datetime import datetime, timedelta

import pytest

from leafscout.errors import PhotoError
from leafscout.monitoring.tracking.tracker_state import TrackerState


def advance_through_times(state, times):
    """Return whether `state` accepted each of the ISO `times`."""
    outcomes = []
    for iso_time in times:
        try:
            state.advance_clock(iso_time, datetime.fromisoformat(iso_time))
            outcomes.append(True)
        except PhotoError:
            outcomes.append(False)
    return outcomes


def test_a_clock_from_naive_times_continues_with_aware_times():
    state = TrackerState()
    times = ["2024-04-07T01:30", "2024-04-07T02:00", "2024-04-07T02:30+11:00"]
    assert all(advance_through_times(state, [*times, "2024-04-07T02:00+10:00"]))
    assert timedelta(days=state.interval_days).total_seconds() == pytest.approx(1800, abs=0.01)


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ([1, 2, 28, 3, 4], [True] * 5),
        ([28, 1, 2, 3], [True, False, True, True]),
        ([5, 1, 6, 7], [True, False, True, True]),
        ([1, 2, 4, 3, 5], [True, True, True, False, True]),
    ],
)
def test_one_wrong_time_costs_at_most_one_frame(days, expected):
    assert advance_through_times(TrackerState(), [f"2024-06-{day:02}" for day in days]) == expected
