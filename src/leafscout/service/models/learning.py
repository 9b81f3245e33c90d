"""Photo features, labels in use, photo groups and tagger versions."""

from django.db import models
from django.utils import timezone

from leafscout.service.limits import MAX_NAME_LENGTH
from leafscout.service.models.reports import Photo


class Features(models.Model):
    """A photo's float16 feature vector. `network` is the fingerprint of its backbone."""

    photo = models.OneToOneField(Photo, models.CASCADE, primary_key=True, related_name="features")
    network = models.CharField(max_length=32)
    vector = models.BinaryField()


class Diagnosis(models.Model):
    """A class name that labelling forms offer. An empty `label` denotes the category alone."""

    category = models.CharField(max_length=MAX_NAME_LENGTH)
    label = models.CharField(max_length=MAX_NAME_LENGTH)

    class Meta:
        ordering = ["category", "label"]
        unique_together = [("category", "label")]


class Sorting(models.Model):
    """A singleton row with the latest photo groups, as lists of photo IDs."""

    nameless = models.JSONField(default=list)  # with no category
    undiagnosed = models.JSONField(default=list)  # with a category and no label


class TaggerVersion(models.Model):
    """A tagger file, and its score against the version that was active when it was trained."""

    created = models.DateTimeField(default=timezone.now)
    imported = models.BooleanField(default=False)
    active = models.BooleanField(default=False)
    pinned = models.BooleanField(default=False)  # selected by a user; retraining keeps it active
    used = models.BooleanField(default=False)  # has ever been active
    classes = models.JSONField(default=list)
    lessons = models.CharField(max_length=64, blank=True)  # a hash of its photos and their labels
    photos = models.IntegerField(default=0)
    tested = models.IntegerField(default=0)  # photos on which both versions were scored
    right = models.IntegerField(default=0)
    rival_right = models.IntegerField(null=True)  # `right` of the version then active
    # [correct count, tested count] by level, "category" or "diagnosis"; empty in older versions
    scores = models.JSONField(default=dict)
    lacks = models.JSONField(default=list)  # classes that only the imported active version has
    answers = models.JSONField(default=dict)  # cross-validated class, by training photo ID
    content = models.BinaryField()

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["active"], condition=models.Q(active=True), name="one_active_tagger"
            )
        ]
