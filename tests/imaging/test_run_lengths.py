"""Run-length encoding, and the bounding boxes that are derived from it."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.ndimage import find_objects

from leafscout.imaging.run_lengths import encode_runs, find_label_windows


@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 4)))
def test_runs_decode_to_the_image_and_give_scipys_windows(labels):
    np.testing.assert_array_equal(np.repeat(*encode_runs(labels)), labels.ravel())
    expected = {label: window for label, window in enumerate(find_objects(labels), 1) if window}
    assert find_label_windows(labels) == expected
