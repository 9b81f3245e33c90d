"""The `Grouper` estimator and its clustering methods."""

from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from leafscout import Grouper, LeafscoutError
from leafscout.clustering.grouper import refine_boundaries
from leafscout.clustering.options import Method, validate_clustering_options
from tests.support.classes import generate_blobs


@parametrize_with_checks([Grouper(2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", get_args(Method))
@pytest.mark.parametrize("group_count", [4, None])
def test_every_method_finds_unequal_groups_largest_first(method, group_count):
    vectors, expected_labels = generate_blobs([120, 60, 30, 15])
    new_vectors, _ = generate_blobs([1, 1, 1, 1], seed=1)
    grouper = Grouper(group_count, method=method).fit(vectors)
    assert grouper.labels_.tolist() == expected_labels.tolist()
    assert grouper.predict(new_vectors).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("method", get_args(Method))
def test_every_method_merges_whole_blobs_into_fewer_groups(method):
    vectors, blob_labels = generate_blobs([40] * 6)
    labels = Grouper(2, method=method).fit_predict(vectors)
    assert set(labels) == {0, 1}
    assert all(len(set(labels[blob_labels == blob])) == 1 for blob in range(6))


@pytest.mark.parametrize("sizes", [[200], [25] * 24, [800, 700, 15], [6, 6]])
def test_group_count_is_estimated(sizes):
    vectors, expected_labels = generate_blobs(sizes)
    assert adjusted_rand_score(expected_labels, Grouper().fit_predict(vectors)) == 1


@given(
    arrays(np.float32, st.tuples(st.integers(1, 12), st.just(5)), elements=st.integers(-2, 2)),
    st.sampled_from(get_args(Method)),
    st.data(),
)
def test_small_inputs_get_consecutive_labels(vectors, method, draws):
    group_count = draws.draw(st.none() | st.integers(1, len(vectors)))
    labels = Grouper(group_count, method=method).fit_predict(vectors)
    assert set(labels) == set(range(labels.max() + 1))
    assert labels.max() < (group_count or len(vectors))


@pytest.mark.parametrize("method", ["meanshift", "dbscan", "agglomerative", "affinity"])
def test_quadratic_method_rejects_a_large_batch_and_names_alternatives(method):
    with pytest.raises(LeafscoutError, match=r"at most .* kmeans, minibatch, birch\.$"):
        validate_clustering_options(method, None, 100_000)


def test_refinement_reassigns_a_subcluster_across_a_narrow_gap():
    expected_labels = np.repeat([0, 1], 200)
    points = np.random.default_rng(0).normal(size=(400, 2)) * [3, 0.05] + expected_labels[:, None]
    initial_labels = np.where((expected_labels == 1) & (points[:, 0] < -2), 0, expected_labels)
    assert (initial_labels != expected_labels).sum() > 15
    assert refine_boundaries(points, initial_labels).tolist() == expected_labels.tolist()


def test_refinement_empties_no_group():
    points = np.array([[-1.0], [-1.1], [1.0], [1.1], [-1.05], [1.05]])
    assert set(refine_boundaries(points, np.array([0, 0, 1, 1, 2, 2]))) == {0, 1, 2}
