"""Cameras, access tokens, and short-lived records of requests."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from leafscout.service.limits import MAX_NAME_LENGTH
from leafscout.service.models.people import Plot, User


class Camera(models.Model):
    """A fixed camera over a plot. `state` is the serialised tracker after its latest frame."""

    plot = models.ForeignKey(Plot, models.CASCADE, related_name="cameras")
    name = models.CharField(_("name"), max_length=MAX_NAME_LENGTH)
    state = models.BinaryField(null=True)


class Token(models.Model):
    """The hash of a secret. An invitation for no user is the one that creates the administrator.

    A secret with a `nonce` is derived from it and the service's key, so it can be shown again.
    """

    class Use(models.TextChoices):
        """What a token authenticates."""

        INVITATION = "invitation"
        PHONE = "phone"
        REVOKED_PHONE = "revoked phone"  # may only report its number of unsent items
        CAMERA = "camera"

    digest = models.CharField(max_length=64, unique=True)
    use = models.CharField(max_length=16, choices=Use)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="tokens")
    camera = models.ForeignKey(Camera, models.CASCADE, null=True, related_name="tokens")
    created = models.DateTimeField(default=timezone.now)
    nonce = models.CharField(max_length=64, blank=True)
    device = models.CharField(max_length=64, blank=True)  # a revoked phone's own random key
    unsent_count = models.IntegerField(default=0)  # of items in a revoked phone's outbox


class Submission(models.Model):
    """A form that was saved, so that a repeated request is redirected to the same `location`."""

    digest = models.CharField(max_length=64, primary_key=True)
    location = models.TextField()
    created = models.DateTimeField(default=timezone.now)


class HeldPhoto(models.Model):
    """An upload of a refused form, kept so that its sender need not choose it again."""

    sender = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    plot = models.ForeignKey(Plot, models.SET_NULL, null=True, related_name="+")
    file = models.CharField(max_length=100)
    name = models.CharField(max_length=255)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        """Return the file name."""
        return self.name


class Tally(models.Model):
    """A rate-limit counter for the window that closes at `ends`."""

    name = models.CharField(max_length=64, primary_key=True)
    count = models.BigIntegerField()
    ends = models.DateTimeField()
