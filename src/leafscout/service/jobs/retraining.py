"""Training of a tagger on the confirmed labels, and its activation if it scores no worse.

Both versions are scored on the same photos, and only on out-of-sample predictions: cross-validated
ones for a version's own training photos, and ordinary ones for the rest.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from django.db import transaction
from scipy.cluster.hierarchy import DisjointSet

from leafscout.service.domain.labeling import filter_crop_photos, request_retraining
from leafscout.service.domain.taggers import (
    activate_version,
    get_active_version,
    get_versions,
    lock_active_version,
    normalize_class_name,
)
from leafscout.service.jobs.features import get_backbone, load_feature_vectors, load_tagger_version
from leafscout.service.models import Diagnosis, Photo, Report, TaggerVersion
from leafscout.service.runtime.storage import create_temporary_path
from leafscout.tagging.options import split_class_name
from leafscout.tagging.tagger import Tagger
from leafscout.tagging.tagger_file import save_tagger

_MAX_CLASS_PHOTOS = 300
_MAX_TOTAL_PHOTOS = 4000
_MIN_CLASS_PLANTS = 2  # of a class, so that one can be held out
_RETAINED_VERSION_COUNT = 10  # of formerly active versions, and as many others

TrainingLabels = Mapping[Photo, str]  # each photo's confirmed ``category/label``
PlantIds = Mapping[Photo, int]  # an ID shared by photos of one report and by repeat shots
_MIN_CLASS_QUOTA = 10  # photos; applies even if the total then exceeds `_MAX_TOTAL_PHOTOS`


def run_job() -> None:
    """Retrain, unless there are fewer than two alternatives or the labels are unchanged."""
    confirmed_labels = _load_confirmed_labels()
    plants = _assign_plant_ids(list(confirmed_labels))
    labels = _select_trainable_labels(confirmed_labels, plants)
    baseline = get_active_version()
    if _count_alternatives(labels) < 2 or _is_already_trained(labels):
        return
    version = _train_version(labels, plants)
    _score_version(version, baseline, labels, plants)
    with transaction.atomic():
        lock_active_version()
        if (active_version := get_active_version()) != baseline:
            request_retraining()
            return
        version.save()
        if _is_acceptable(version) and not (active_version and active_version.pinned):
            activate_version(version)
    _prune_unused_records()


def _hash_labels(labels: TrainingLabels) -> str:
    pairs = [(photo.pk, name) for photo, name in labels.items()]
    return hashlib.sha256(ascii(pairs).encode()).hexdigest()


def _is_already_trained(labels: TrainingLabels) -> bool:
    """Return whether `labels` were last trained on. A version blocked by a pin is retried."""
    latest = get_versions().first()
    if latest is None or latest.lessons != _hash_labels(labels):
        return False
    return latest.used or not _is_acceptable(latest)


def _load_confirmed_labels() -> TrainingLabels:
    """Return the newest confirmed photos of each class, up to the class's quota."""
    labeled_photos = filter_crop_photos(Photo.objects.exclude(category="", label=""))
    classes = list(labeled_photos.order_by().values_list("category", "label").distinct())
    max_count = min(
        _MAX_CLASS_PHOTOS, max(_MIN_CLASS_QUOTA, _MAX_TOTAL_PHOTOS // max(len(classes), 1))
    )
    return {
        photo: f"{category}/{label}"
        for category, label in sorted(classes)
        for photo in labeled_photos.filter(category=category, label=label).defer("signature")[
            :max_count
        ]
    }


def _assign_plant_ids(photos: Sequence[Photo]) -> PlantIds:
    """Return one ID for each report's photos and their repeat shots, which must share a fold."""
    components = DisjointSet()
    for photo in photos:
        nodes = [photo.pk, -photo.report_id, photo.twin_id or photo.pk]
        for node in nodes:
            components.add(node)
            components.merge(photo.pk, node)
    return {photo: components[photo.pk] for photo in photos}


def _select_trainable_labels(confirmed_labels: TrainingLabels, plants: PlantIds) -> TrainingLabels:
    """Reduce a label to its category if it has too few plants, or is the category's only one."""
    plants_by_class = defaultdict(set)
    for photo, name in confirmed_labels.items():
        for class_name in (name, f"{photo.category}/"):
            plants_by_class[class_name].add(plants[photo])
    trainable_classes = {
        name for name, plant_ids in plants_by_class.items() if len(plant_ids) >= _MIN_CLASS_PLANTS
    }
    label_counts = Counter(
        category for category, label in map(split_class_name, trainable_classes) if label
    )
    labels = {
        photo: name
        if name in trainable_classes and label_counts[photo.category] > 1
        else f"{photo.category}/"
        for photo, name in confirmed_labels.items()
    }
    return {photo: name for photo, name in labels.items() if name in trainable_classes - {"/"}}


def _count_alternatives(labels: TrainingLabels) -> int:
    names = {split_class_name(name) for name in labels.values()}
    return max(len({category for category, _ in names}), sum(1 for _, label in names if label))


def _train_version(labels: TrainingLabels, plants: PlantIds) -> TaggerVersion:
    photos = list(labels)
    tagger = Tagger(gist=get_backbone().global_feature_count)
    tagger.fit(
        load_feature_vectors(photos), list(labels.values()), [plants[photo] for photo in photos]
    )
    held_out = tagger.held_out_
    is_tested = np.isfinite(held_out.probabilities).all(axis=1)
    predictions = np.where(is_tested, tagger.classes_[held_out.class_indices], "").tolist()
    with create_temporary_path("tagger") as path:
        save_tagger(path, tagger.fitted_, get_backbone())
        return TaggerVersion(
            classes=tagger.classes_.tolist(),
            lessons=_hash_labels(labels),
            photos=len(photos),
            answers={
                str(photo.pk): prediction
                for photo, prediction in zip(photos, predictions, strict=True)
            },
            content=path.read_bytes(),
        )


def _score_version(
    version: TaggerVersion, baseline: TaggerVersion | None, labels: TrainingLabels, plants: PlantIds
) -> None:
    predictions = _predict_out_of_sample(version, list(labels), plants)
    baseline_predictions = (
        _predict_out_of_sample(baseline, list(labels), plants) if baseline else predictions
    )
    test_photos = [photo for photo in labels if predictions[photo] and baseline_predictions[photo]]
    version.tested = len(test_photos)
    version.right = _count_correct(predictions, labels, test_photos)
    version.scores = _score_levels(predictions, labels, test_photos)
    if baseline:
        version.rival_right = _count_correct(baseline_predictions, labels, test_photos)
    if baseline and baseline.imported:  # its training photos are not here to test its other classes
        version.lacks = [
            name
            for name in baseline.classes
            if not any(_is_correct(known_name, name) for known_name in version.classes)
        ]


def _score_levels(
    predictions: Mapping[Photo, str], labels: TrainingLabels, photos: Sequence[Photo]
) -> dict[str, list[int]]:
    """Return the correct and tested counts of diagnoses, and of categories if several exist."""
    categories = {photo: f"{photo.category}/" for photo in labels if photo.category}
    categorized_photos = [photo for photo in photos if photo in categories]
    diagnosed_photos = [photo for photo in photos if split_class_name(labels[photo])[1]]
    scores = {}
    if len(set(categories.values())) > 1:
        correct_count = _count_correct(predictions, categories, categorized_photos)
        scores["category"] = [correct_count, len(categorized_photos)]
    if diagnosed_photos:
        correct_count = _count_correct(predictions, labels, diagnosed_photos)
        scores["diagnosis"] = [correct_count, len(diagnosed_photos)]
    return scores


def _predict_out_of_sample(
    version: TaggerVersion, photos: Sequence[Photo], plants: PlantIds
) -> dict[Photo, str]:
    """Return each photo's predicted class; empty for a new photo of a plant seen in training."""
    held_out = {
        photo: version.answers[str(photo.pk)]
        for photo in plants
        if str(photo.pk) in version.answers
    }
    training_plants = {plants[photo] for photo in held_out}
    predictions = {photo: "" for photo in photos if plants[photo] in training_plants} | held_out
    if unseen_photos := [photo for photo in photos if photo not in predictions]:
        model, backbone = load_tagger_version(version)
        class_indices = model.predict(
            load_feature_vectors(unseen_photos, backbone).astype(float)
        ).class_indices
        predictions |= zip(
            unseen_photos, map(normalize_class_name, model.classes[class_indices]), strict=True
        )
    return predictions


def _is_correct(prediction: str, truth: str) -> bool:
    """Compare class names, ignoring a label that `truth` lacks or a category that either lacks."""
    (category, label) = split_class_name(prediction)
    (true_category, true_label) = split_class_name(truth)
    if not true_label:
        return category == true_category
    return label == true_label and (category == true_category or not (category and true_category))


def _is_acceptable(version: TaggerVersion) -> bool:
    if version.rival_right is None:
        return True
    return version.tested > 0 and version.right >= version.rival_right and not version.lacks


def _count_correct(
    predictions: Mapping[Photo, str], labels: TrainingLabels, photos: Sequence[Photo]
) -> int:
    return sum(1 for photo in photos if _is_correct(predictions[photo], labels[photo]))


def _prune_unused_records() -> None:
    """Delete the oldest versions, and class names no longer in use, such as misspellings."""
    inactive_versions = get_versions().filter(active=False, imported=False)
    for was_used in (True, False):
        version_ids = inactive_versions.filter(used=was_used).values_list("pk", flat=True)
        inactive_versions.filter(pk__in=list(version_ids[_RETAINED_VERSION_COUNT:])).delete()
    diagnoses = list(Diagnosis.objects.all())
    used_names = set(Photo.objects.order_by().values_list("category", "label").distinct())
    diagnosed_reports = Report.objects.exclude(expert_problem="")
    used_names.update(diagnosed_reports.values_list("expert_category", "expert_problem"))
    for version in get_versions().filter(active=True):
        used_names.update(map(split_class_name, version.classes))
    unused_ids = [
        diagnosis.pk
        for diagnosis in diagnoses
        if (diagnosis.category, diagnosis.label) not in used_names
    ]
    Diagnosis.objects.filter(pk__in=unused_ids).delete()
