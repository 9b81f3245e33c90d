"""Percentiles by sorting agree with NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from leafscout.imaging.percentiles import compute_percentiles


@given(
    arrays(np.uint8, array_shapes(max_dims=2, max_side=30)),
    st.floats(0, 100) | st.lists(st.floats(0, 100), min_size=1, max_size=3),
)
def test_percentiles_match_numpy(values, percents):
    expected = np.percentile(values, percents, axis=0)
    np.testing.assert_allclose(compute_percentiles(values, percents), expected, atol=1e-3)
