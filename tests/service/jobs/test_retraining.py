"""Grouping, retraining and rollback, on synthetic features."""

import numpy as np
import pytest

from leafscout.service.domain import labeling, taggers
from leafscout.service.jobs import retraining
from leafscout.service.models import Photo, TaggerVersion
from leafscout.service.tasks import Job, request_job
from leafscout.tagging.tagger import Tagger
from tests.service.cooperative import (
    create_browser_client,
    draw_leaf_jpeg,
    make_uploaded_file,
    run_pending_jobs,
)


def get_suggestions(photos):
    rows = Photo.objects.filter(pk__in=[photo.pk for photo in photos])
    return set(rows.values_list("suggested_category", "suggested_label"))


@pytest.fixture
def trained_version(cooperative):
    """Return the active version, trained on two labels of coffee and on tea."""
    cooperative.confirm_labels(cooperative.create_similar_photos(0, 0, 10), "coffee", "healthy")
    cooperative.confirm_labels(cooperative.create_similar_photos(0, 1, 10), "coffee", "rust")
    cooperative.confirm_labels(cooperative.create_similar_photos(1, 0, 10), "tea")
    run_pending_jobs()
    return taggers.get_active_version()


class ShuffledTagger(Tagger):
    def fit(self, X, y, groups=None):
        return super().fit(np.random.default_rng(0).permutation(X), y, groups)


def run_retagging():
    request_job(Job.RETAG)
    run_pending_jobs()


@pytest.mark.slow
def test_named_groups_train_a_tagger_that_suggests_but_confirms_nothing(cooperative):
    coffee = cooperative.create_similar_photos(0, 0, 12)
    tea = cooperative.create_similar_photos(1, 0, 9)
    request_job(Job.REGROUP)
    run_pending_jobs()
    assert [set(group) for group in labeling.list_unnamed_groups(cooperative.expert)] == [
        set(coffee),
        set(tea),
    ]
    assert labeling.list_unnamed_groups(cooperative.other_expert) == []
    photo_ids = [" ".join(str(photo.pk) for photo in group) for group in (coffee, tea)]
    cooperative.expert_client.post(
        "/groups/", {"photos": photo_ids, "category": ["Coffee", "Tea"], "label": ["", ""]}
    )
    new_photos = cooperative.create_similar_photos(1, 0, 3)
    run_pending_jobs()
    assert get_suggestions(new_photos) == {("tea", "")}
    request_job(Job.RETRAIN)
    run_pending_jobs()
    assert [version.photos for version in taggers.get_versions()] == [21]


def test_categories_and_diagnoses_are_scored_apart(cooperative):
    for label in ("rust", "miner"):  # with the same features, so that they cannot be told apart
        cooperative.confirm_labels(cooperative.create_similar_photos(0, 0, 6), "coffee", label)
    cooperative.confirm_labels(cooperative.create_similar_photos(1, 0, 6), "tea")
    run_pending_jobs()
    scores = taggers.get_active_version().scores
    correct_count, tested_count = scores["diagnosis"]
    assert scores["category"] == [18, 18]
    assert correct_count < tested_count == 12
    assert f"{correct_count} / 12" in cooperative.expert_client.get("/taggers/").text


def test_a_lone_label_is_not_suggested_for_every_leaf(cooperative):
    cooperative.confirm_labels(cooperative.create_similar_photos(0, 1, 6), "coffee", "rust")
    cooperative.confirm_labels(cooperative.create_similar_photos(1, 0, 6), "tea")
    healthy = cooperative.create_similar_photos(0, 0, 2)
    run_pending_jobs()
    assert get_suggestions(healthy) == {("coffee", "")}


def test_only_the_suggestion_that_was_shown_is_confirmed(cooperative):
    photo = cooperative.create_similar_photos(
        0, 0, 1, suggested_category="coffee", suggested_label="changed"
    )[0]
    cooperative.expert_client.post(
        "/photos/confirm/", {"photo": f"{photo.pk}/coffee/shown", "action": "confirm"}
    )
    assert Photo.objects.get().label == "shown"


@pytest.mark.slow
def test_a_worse_tagger_stays_inactive_and_a_better_one_can_be_rolled_back(
    cooperative, trained_version, monkeypatch
):
    cooperative.confirm_labels(cooperative.create_similar_photos(0, 1, 1), "coffee", "rust")
    with monkeypatch.context() as patch:
        patch.setattr(retraining, "Tagger", ShuffledTagger)
        run_pending_jobs()
    worse = taggers.get_versions().first()
    assert worse.right < worse.rival_right
    assert taggers.get_active_version() == trained_version

    cooperative.confirm_labels(cooperative.create_similar_photos(0, 2, 8), "coffee", "miner")
    new_photos = cooperative.create_similar_photos(0, 2, 2)
    run_pending_jobs()
    assert get_suggestions(new_photos) == {("coffee", "miner")}

    cooperative.expert_client.post(f"/taggers/{trained_version.pk}/use/")
    cooperative.confirm_labels(cooperative.create_similar_photos(0, 2, 1), "coffee", "miner")
    run_pending_jobs()
    assert taggers.get_active_version() == trained_version
    assert ("coffee", "miner") not in get_suggestions(new_photos)
    cooperative.expert_client.post(f"/taggers/{trained_version.pk}/use/", {"resume": ""})
    run_pending_jobs()
    assert get_suggestions(new_photos) == {("coffee", "miner")}


@pytest.mark.slow
def test_the_old_tagger_is_not_scored_on_copies_of_photos_that_it_learned(
    cooperative, trained_version
):
    training_photo = Photo.objects.filter(label="rust").first()
    cooperative.confirm_labels(
        cooperative.create_similar_photos(0, 1, 2, twin=training_photo)
        + cooperative.create_similar_photos(0, 1, 1),
        "coffee",
        "rust",
    )
    run_pending_jobs()
    assert taggers.get_active_version().photos == 33
    assert taggers.get_active_version().tested == 31


@pytest.mark.slow
def test_several_alike_unfamiliar_photos_are_a_possible_new_problem(cooperative, trained_version):
    outliers = [cooperative.create_similar_photos(crop, 0, 1)[0] for crop in (5, 6, 7)]
    similar_photos = cooperative.create_similar_photos(9, 0, 2)
    run_retagging()
    assert "Possible new problem" not in cooperative.expert_client.get("/queue/").text
    similar_photos += cooperative.create_similar_photos(9, 0, 1)
    run_retagging()
    assert "Possible new problem" in cooperative.expert_client.get("/queue/").text
    assert [set(group) for group in labeling.list_unnamed_groups(cooperative.expert)] == [
        set(similar_photos)
    ]
    assert get_suggestions(outliers) == {("", "")}


@pytest.mark.slow
def test_photos_answered_before_there_was_a_tagger_are_no_new_problem(cooperative):
    old_photos = cooperative.create_similar_photos(0, 0, 4)
    cooperative.expert_client.post(
        "/queue/close/", {"report": [photo.report_id for photo in old_photos]}
    )
    cooperative.confirm_labels(cooperative.create_similar_photos(0, 0, 8), "coffee")
    cooperative.confirm_labels(cooperative.create_similar_photos(1, 0, 8), "tea")
    run_pending_jobs()
    assert get_suggestions(old_photos) == {("coffee", "")}
    assert labeling.list_unnamed_groups(cooperative.expert) == []


@pytest.mark.slow
def test_an_imported_tagger_is_used_and_not_replaced_by_one_that_knows_less(
    cooperative, trained_version
):
    content = bytes(trained_version.content)
    Photo.objects.all().delete()
    TaggerVersion.objects.all().delete()
    admin = create_browser_client(cooperative.admin)
    response = admin.post("/import/", {"tagger": make_uploaded_file(draw_leaf_jpeg(), "my.tagger")})
    assert "my.tagger is damaged or is not a tagger" in response.text
    admin.post("/import/", {"tagger": make_uploaded_file(content, "my.tagger")})
    tea = cooperative.create_similar_photos(1, 0, 2)
    cooperative.confirm_labels(cooperative.create_similar_photos(0, 0, 4), "coffee", "healthy")
    cooperative.confirm_labels(cooperative.create_similar_photos(0, 1, 4), "coffee", "rust")
    run_pending_jobs()
    assert taggers.get_active_version().imported
    assert taggers.get_versions().first().lacks == ["tea/"]
    assert get_suggestions(tea) == {("tea", "")}
