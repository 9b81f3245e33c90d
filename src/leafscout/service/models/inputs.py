"""The log of inputs applied, and the experts' list of products."""

from typing import Any

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from leafscout.service.limits import MAX_NAME_LENGTH, MAX_TEXT_LENGTH
from leafscout.service.models.fields import TermField, create_range_validators
from leafscout.service.models.people import Plot, User
from leafscout.service.models.reports import Report


class Product(models.Model):
    """One product as it is used on one crop."""

    name = TermField(_("product"), max_length=MAX_NAME_LENGTH)
    crop = TermField(_("crop"), max_length=MAX_NAME_LENGTH)
    ingredient = models.CharField(_("active ingredient"), max_length=MAX_NAME_LENGTH)
    interval_days = models.IntegerField(
        _("pre-harvest interval (days)"), validators=create_range_validators(0, 1000)
    )

    class Meta:
        ordering = ["crop", "name"]
        unique_together = [("crop", "name")]


class InputRecord(models.Model):
    """An immutable log entry. A later entry `corrects` it, and shares its evidence."""

    plot = models.ForeignKey(Plot, models.CASCADE, related_name="inputs")
    report = models.ForeignKey(Report, models.CASCADE, related_name="inputs")
    crop = TermField(_("crop"), max_length=MAX_NAME_LENGTH)
    date = models.DateField(_("date applied"))
    product = models.CharField(_("product"), max_length=MAX_NAME_LENGTH)
    ingredient = models.CharField(_("active ingredient"), max_length=MAX_NAME_LENGTH, blank=True)
    dose = models.CharField(_("dose"), max_length=MAX_NAME_LENGTH)
    operator = models.CharField(_("applied by"), max_length=MAX_NAME_LENGTH)
    interval_days = models.IntegerField(null=True)  # as listed when the entry was made
    corrects = models.OneToOneField("self", models.CASCADE, null=True, related_name="correction")
    reason = models.TextField(
        _("reason for the correction"), max_length=MAX_TEXT_LENGTH, blank=True
    )
    withdrawn = models.BooleanField(_("nothing was applied: withdraw the entry"), default=False)
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    recorded = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["date", "pk"]

    def save(self, *args: Any, **kwargs: Any) -> None:
        """Insert the entry. Saving an existing one raises `IntegrityError`."""
        super().save(*args, **{**kwargs, "force_insert": True})
