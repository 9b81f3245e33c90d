"""The thresholds at which a change is reported."""

from hypothesis import given
from hypothesis import strategies as st

from leafscout.monitoring.tracking.event_detection import ChangeTrack, Timestamp
from leafscout.monitoring.tracking.tissue_counts import ChangeKind


@given(st.lists(st.floats(0, 100), max_size=9))
def test_a_change_is_reported_again_only_when_tripled_or_25_points_larger(areas):
    track = ChangeTrack()
    threshold = 1
    for clock, area in enumerate(areas):
        timestamp = Timestamp(str(clock), None, clock)
        if track.update_area(timestamp, area, area, 1):
            assert area >= threshold
            reported_percent = track.report_change(ChangeKind.YELLOWING, timestamp).area_percent
            threshold = max(1, min(3 * reported_percent, reported_percent + 25))
    assert max(areas, default=0) < threshold
