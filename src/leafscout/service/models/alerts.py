"""Outbreaks among neighbouring plots, and notifications to experts."""

from django.db import models
from django.urls import reverse
from django.utils import timezone

from leafscout.service.limits import MAX_NAME_LENGTH
from leafscout.service.models.people import Plot, User
from leafscout.service.models.reports import Report


class Outbreak(models.Model):
    """A rise of one problem among neighbouring plots of one crop."""

    crop = models.CharField(max_length=MAX_NAME_LENGTH)
    problem = models.CharField(max_length=MAX_NAME_LENGTH)
    raised = models.DateTimeField(default=timezone.now)

    def get_absolute_url(self) -> str:
        """Return the path of the outbreak's page."""
        return reverse("outbreak", args=[self.pk])


class OutbreakPlot(models.Model):
    """A plot in an outbreak's area. `report` is its case, or None if the plot is only nearby."""

    outbreak = models.ForeignKey(Outbreak, models.CASCADE, related_name="members")
    plot = models.ForeignKey(Plot, models.CASCADE, related_name="+")
    report = models.ForeignKey(Report, models.SET_NULL, null=True, related_name="+")
    is_pending = models.BooleanField(default=True)  # until its expert advises or dismisses
    is_advised = models.BooleanField(default=False)

    class Meta:
        unique_together = [("outbreak", "plot")]


class NotificationAddress(models.Model):
    """An Apprise URL at which an expert is notified. It may hold a password."""

    user = models.ForeignKey(User, models.CASCADE, related_name="addresses")
    url = models.TextField()
    failure_count = models.IntegerField(default=0)  # consecutive failed attempts
    next_attempt = models.DateTimeField(default=timezone.now)  # also the sending worker's lease

    class Meta:
        ordering = ["pk"]


class Notification(models.Model):
    """An urgent report or an outbreak to announce at `address`. With neither, it is a test."""

    address = models.ForeignKey(NotificationAddress, models.CASCADE, related_name="notifications")
    report = models.ForeignKey(Report, models.CASCADE, null=True, related_name="+")
    outbreak = models.ForeignKey(Outbreak, models.CASCADE, null=True, related_name="+")
    created = models.DateTimeField(default=timezone.now)
    recipient_keys = models.JSONField(default=list)  # of the recipients who have received it
    sent = models.DateTimeField(null=True)  # when the last recipient received it

    class Meta:
        ordering = ["pk"]
        unique_together = [("address", "report"), ("address", "outbreak")]
