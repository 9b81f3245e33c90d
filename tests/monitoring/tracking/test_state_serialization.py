"""The stored format of the tracker state."""

import io
import json
import sqlite3
from contextlib import closing
from dataclasses import fields

import numpy as np
import pytest

from leafscout import LeafscoutError
from leafscout.monitoring.tracking.state_serialization import deserialize_state, serialize_state
from leafscout.monitoring.tracking.tissue_counts import ChangeKind
from leafscout.monitoring.tracking.tracker_state import TrackerState
from leafscout.segmentation.incremental import IncrementalSegmenter
from tests.support.environment import STORED_DIRECTORY


@pytest.fixture
def stored_state():
    uri = f"{(STORED_DIRECTORY / 'monitor-1.sqlite').as_uri()}?immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as connection:
        return connection.execute("SELECT state FROM series").fetchone()[0]


def read_archive(content):
    """Return the JSON description and the other arrays."""
    with np.load(io.BytesIO(content)) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("description").tobytes()), arrays


def test_a_state_of_version_1_keeps_its_values_in_version_2(stored_state):
    stored_description, stored_arrays = read_archive(stored_state)
    state = deserialize_state(serialize_state(deserialize_state(stored_state)))
    description, arrays = read_archive(serialize_state(state))
    for key in stored_description.keys() - {"version", "unseen", "views", "accounts"}:
        assert description[key] == stored_description[key]
    assert description["views"][0].items() > stored_description["views"][0].items()
    for label, detector in stored_description["accounts"].items():
        assert description["accounts"][label].items() > detector.items()
    # The segmenter converts these weights, which are in PyTorch's layout, as it loads them.
    weights = {
        key.removeprefix("network/"): stored_arrays.pop(key)
        for key in list(stored_arrays)
        if key.startswith("network/")
    }
    assert weights
    for name, array in IncrementalSegmenter(weights).get_weights().items():
        stored_arrays[f"network/{name}"] = array
    del stored_arrays["view0/suspected"]
    assert arrays.pop("view0/counted").all()
    np.testing.assert_equal(arrays, stored_arrays)


def test_stored_keys_are_read_into_the_right_fields(stored_state):
    description, arrays = read_archive(stored_state)
    description |= {"still": 1, "lost": 2, "late": 3, "gap": 0.5, "looked": 1.5}
    description["accounts"]["1"]["courses"][1] |= {"start": 6, "now": 7, "reported": 8, "waited": 9}
    buffer = io.BytesIO()
    np.savez(
        buffer, description=np.frombuffer(json.dumps(description).encode(), np.uint8), **arrays
    )
    state = deserialize_state(buffer.getvalue())
    assert state.static_frame_count == 1
    assert state.displaced_frame_count == 2
    assert state.late_frame_count == 3
    assert state.frame_count == 5
    assert state.interval_days == 0.5
    assert state.last_refresh_clock == 1.5
    track = state.detectors[1].tracks[ChangeKind.BROWNING]
    assert track.baseline_percent == 6
    assert track.current_percent == 7
    assert track.reported_percent == 8
    assert track.pending_frame_count == 9
    np.testing.assert_array_equal(state.references[0].leaf_labels, arrays["view0/leaves"])


def test_every_scalar_field_is_stored():
    scalar_names = [
        field.name
        for field in fields(TrackerState)
        if isinstance(field.default, int | float | None)
    ]
    values = {name: index + 0.5 for index, name in enumerate(scalar_names)}
    state = deserialize_state(serialize_state(TrackerState(**values)))
    assert {name: getattr(state, name) for name in values} == values


def test_a_truncated_state_is_reported_as_damaged(stored_state):
    with pytest.raises(LeafscoutError, match="damaged"):
        deserialize_state(stored_state[:-99])
