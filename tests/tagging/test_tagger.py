"""The `Tagger` estimator, on synthetic feature vectors."""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from leafscout import Tagger
from leafscout.tagging.metrics import compute_calibration_error
from tests.support.classes import generate_blobs


@parametrize_with_checks([Tagger()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("sizes", [[40, 40], [30, 30, 30]])
def test_svm_equals_the_pipeline_of_the_paper(sizes):
    train_vectors, labels = generate_blobs(sizes, noise=4)
    test_vectors, _ = generate_blobs(sizes, noise=4, seed=1)
    pipeline = make_pipeline(MinMaxScaler(), LinearSVC(C=1, random_state=0))
    expected = pipeline.fit(train_vectors, labels).predict(test_vectors)
    tagger = Tagger("svm").fit(train_vectors, labels)
    assert tagger.predict(test_vectors).tolist() == expected.tolist()


def test_two_stages_with_unlabeled_photos_and_a_category_without_labels():
    class_names = np.array(["tea/healthy", "tea/mite", "trunk/", "bean/healthy", "bean/rust"])
    train_vectors, labels = generate_blobs([20] * 5)
    is_unlabeled = (labels < 2) & (np.arange(100) % 2 == 0)
    tagger = Tagger().fit(train_vectors, np.where(is_unlabeled, "tea/", class_names[labels]))
    test_vectors, _ = generate_blobs([1] * 5, seed=1)
    assert tagger.classes_.tolist() == sorted(class_names)
    assert tagger.predict(test_vectors).tolist() == class_names.tolist()
    assert tagger.predict_proba(test_vectors).sum(axis=1) == pytest.approx(1)


def test_very_small_classes_keep_high_recall_beside_large_ones():
    tagger = Tagger().fit(*generate_blobs([300, 100, 3, 2], noise=1))
    test_vectors, labels = generate_blobs([50] * 4, noise=1, seed=1)
    for label in range(4):
        assert np.mean(tagger.predict(test_vectors[labels == label]) == label) > 0.9


@pytest.mark.parametrize("classifier", ["ridge", "svm"])
@pytest.mark.parametrize("noise", [3, 6, 100])
def test_confidence_is_calibrated_at_any_noise_level(classifier, noise):
    tagger = Tagger(classifier).fit(*generate_blobs([150] * 3, noise=noise))
    test_vectors, labels = generate_blobs([2000] * 3, noise=noise, seed=1)
    confidences = tagger.predict_proba(test_vectors).max(axis=1)
    assert compute_calibration_error(confidences, tagger.predict(test_vectors) == labels) < 0.05


def test_small_separable_sample_does_not_give_certainty():
    tagger = Tagger().fit(*generate_blobs([2, 2], noise=0.1))
    test_vectors, _ = generate_blobs([1, 1], noise=0.1, seed=1)
    assert 0.7 < tagger.predict_proba(test_vectors).max() < 0.9


def test_groups_prevent_leakage_into_held_out_predictions():
    vectors = np.repeat(np.random.default_rng(0).normal(size=(100, 400)), 2, axis=0)
    groups = np.arange(200) // 2
    labels = groups % 2
    ungrouped_predictions = Tagger().fit(vectors, labels).held_out_.class_indices
    grouped_predictions = Tagger().fit(vectors, labels, groups).held_out_.class_indices
    assert np.mean(ungrouped_predictions == labels) > 0.9
    assert np.mean(grouped_predictions == labels) < 0.65


@pytest.mark.parametrize(("class_size", "min_detection_rate"), [(4, 0.5), (20, 0.99), (300, 0.99)])
def test_novel_class_is_unfamiliar_and_known_classes_rarely_are(class_size, min_detection_rate):
    tagger = Tagger().fit(*generate_blobs([class_size, class_size]))
    test_vectors, labels = generate_blobs([1000, 1000, 200], seed=1)
    is_unfamiliar = tagger.strangeness(test_vectors) > 1
    assert is_unfamiliar[labels < 2].mean() <= 0.02
    assert is_unfamiliar[labels == 2].mean() >= min_detection_rate


def test_midpoint_of_two_distant_labels_is_unfamiliar():
    vectors, labels = generate_blobs([50, 50], noise=0.3)
    midpoints = (vectors[:50] + vectors[50:]) / 2
    assert (Tagger().fit(vectors, labels).strangeness(midpoints) > 1).all()
