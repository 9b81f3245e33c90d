"""Advisories, replies to them, and the templates and rules that draft them."""

from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from leafscout.service.limits import MAX_NAME_LENGTH, MAX_TEXT_LENGTH
from leafscout.service.models.fields import TermField, create_range_validators
from leafscout.service.models.people import Plot, Stage, User
from leafscout.service.models.reports import Report


class Template(models.Model):
    """Reusable advisory text, with placeholders."""

    title = models.CharField(_("title"), max_length=MAX_NAME_LENGTH, unique=True)
    text = models.TextField(
        _("text"),
        max_length=MAX_TEXT_LENGTH,
        help_text=_("{farmer}, {plot}, {crop}, {problem} and {severity} are filled in on sending."),
    )

    class Meta:
        ordering = ["title"]

    def __str__(self) -> str:
        """Return the title."""
        return self.title


class Rule(models.Model):
    """Conditions under which `template` is the draft advisory. An empty condition always holds.

    `least` and `most` are the inclusive bounds of severity, in percent.
    """

    crop = TermField(_("crop"), max_length=MAX_NAME_LENGTH, blank=True)
    stage = models.CharField(_("growth stage"), max_length=16, choices=Stage, blank=True)
    problem = TermField(_("problem"), max_length=MAX_NAME_LENGTH, blank=True)
    least = models.FloatField(
        _("severity from (%)"), null=True, blank=True, validators=create_range_validators(0, 100)
    )
    most = models.FloatField(
        _("severity up to (%)"), null=True, blank=True, validators=create_range_validators(0, 100)
    )
    template = models.ForeignKey(Template, models.PROTECT, verbose_name=_("template"))

    class Meta:
        ordering = ["crop", "problem", "least", "pk"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(least__lte=models.F("most")),
                name="severity_range",
                violation_error_message=_("The range of severity ends before it begins."),
            )
        ]


class LocalName(models.Model):
    """The name under which readers of `language` see a crop, category or diagnosis."""

    term = TermField(_("crop or diagnosis"), max_length=MAX_NAME_LENGTH)
    language = models.CharField(_("language"), max_length=16)
    name = models.CharField(_("local name"), max_length=MAX_NAME_LENGTH)

    class Meta:
        verbose_name = _("local name")
        ordering = ["term", "language"]
        unique_together = [("language", "term")]


class Advisory(models.Model):
    """Advice that an expert has sent. Drafts are never stored, so none can reach a farmer."""

    plot = models.ForeignKey(Plot, models.CASCADE, related_name="advisories")
    report = models.ForeignKey(Report, models.CASCADE, null=True, related_name="advisories")
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    key = models.CharField(max_length=100)
    text = models.TextField()
    sent = models.DateTimeField(default=timezone.now)
    updated = models.DateTimeField(default=timezone.now)  # by its latest reply
    read = models.DateTimeField(null=True)  # by the farmer, since the expert last wrote
    awaiting = models.BooleanField(default=False)  # the farmer wrote last

    class Meta:
        ordering = ["-updated", "-pk"]
        unique_together = [("plot", "key")]
        indexes = [models.Index(fields=["-awaiting", "-updated", "-id"], name="conversations")]

    def get_absolute_url(self) -> str:
        """Return the path of the advisory's page."""
        return reverse("advisory", args=[self.pk])

    @property
    def latest_text(self) -> str:
        """The text of the last reply, or else of the advisory."""
        replies = list(self.replies.all())
        return replies[-1].text if replies else self.text


class Reply(models.Model):
    """A message in an advisory's thread. `key` is the sender's idempotency key."""

    advisory = models.ForeignKey(Advisory, models.CASCADE, related_name="replies")
    author = models.ForeignKey(User, models.CASCADE, related_name="+")
    key = models.CharField(max_length=100)
    text = models.TextField()
    sent = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]
        unique_together = [("advisory", "author", "key")]
