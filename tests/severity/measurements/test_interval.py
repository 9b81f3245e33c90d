"""The 90% interval of a severity."""

from hypothesis import given
from hypothesis import strategies as st

from leafscout.severity.measurements.interval import compute_interval, load_default_margins


@given(st.floats(0, 100), st.floats(0, 1.5))
def test_interval_contains_the_severity_and_stays_within_0_and_100(percent, uncertainty):
    low, high = compute_interval(percent, uncertainty, load_default_margins())
    assert 0 <= low <= percent <= high <= 100
    assert low < high
