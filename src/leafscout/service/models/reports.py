"""Reports, their photos, and cameras' frames."""

from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from leafscout.service.limits import MAX_NAME_LENGTH, MAX_TEXT_LENGTH
from leafscout.service.models.clients import Camera
from leafscout.service.models.fields import GeolocatedModel
from leafscout.service.models.people import Plot, Stage, User
from leafscout.tagging.options import is_healthy


class Kind(models.TextChoices):
    """The subject or source of a report."""

    PROBLEM = "problem", _("Pest or disease")
    GROWTH = "growth", _("Growth")
    INPUT = "input", _("Input applied")
    CAMERA = "camera", _("Camera event")
    ARCHIVE = "archive", _("Old photo")


class State(models.TextChoices):
    """The review state of a report."""

    OPEN = "open", _("Waiting for an expert")
    FILED = "filed", _("Filed")  # needs no review, unless its analysis changes
    ANSWERED = "answered", _("Answered")
    CLOSED = "closed", _("Closed")


class Status(models.TextChoices):
    """The analysis status of a report, photo or frame."""

    WAITING = "waiting", _("Being analysed")
    DONE = "done", _("Analysed")
    FAILED = "failed", _("Could not be analysed")


class Report(GeolocatedModel):
    """A submission about a plot. Only imported photos may have no farmer and no plot."""

    farmer = models.ForeignKey(User, models.CASCADE, null=True, related_name="reports")
    plot = models.ForeignKey(Plot, models.CASCADE, null=True, related_name="reports")
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    key = models.CharField(max_length=100)
    fingerprint = models.CharField(max_length=64)  # hash of the content submitted with `key`
    kind = models.CharField(max_length=16, choices=Kind)
    note = models.TextField(_("note"), max_length=MAX_TEXT_LENGTH, blank=True)
    guess = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)  # the farmer's own diagnosis
    crop = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)
    stage = models.CharField(_("growth stage"), max_length=16, choices=Stage, blank=True)
    taken = models.DateTimeField(default=timezone.now)
    received = models.DateTimeField(default=timezone.now)
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    closed = models.DateTimeField(null=True)  # when an expert closed it without advice
    # The first report of the same case: one with the same photo, or of the same camera change.
    original = models.ForeignKey("self", models.SET_NULL, null=True, related_name="repeats")

    # Of a camera's report. Later events of the change update it, and advance `taken`.
    event = models.CharField(max_length=16, blank=True)  # the kind of the latest event
    change_key = models.CharField(max_length=100, blank=True)
    onset = models.DateTimeField(null=True)  # the time of the change's first event

    # An expert's own values. A diagnosis is stored here only if the report has no photo.
    expert_category = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)
    expert_problem = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)
    expert_severity = models.FloatField(null=True)
    is_severity_corrected = models.BooleanField(default=False)  # with no value, it is cleared

    # `triage.revise_reports` derives the remaining fields from the photos.
    status = models.CharField(max_length=16, choices=Status, default=Status.WAITING)
    category = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)
    problem = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)
    confirmed = models.BooleanField(default=False)
    confidence = models.FloatField(null=True)
    severity = models.FloatField(null=True)
    priority = models.IntegerField(default=0)
    week = models.DateField(null=True)  # its Monday, if the report counts as a case

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["farmer", "key"], name="one_report_a_key"),
            models.UniqueConstraint(
                fields=["key"], condition=models.Q(farmer=None), name="one_old_photo_a_key"
            ),
        ]
        indexes = [
            models.Index(fields=["state", "-priority", "id", "farmer"], name="queue"),
            models.Index(fields=["plot", "-taken"], name="timeline"),
            models.Index(fields=["week", "crop", "problem", "confirmed", "farmer"], name="cases"),
        ]

    def get_absolute_url(self) -> str:
        """Return the path of the report's page."""
        return reverse("report", args=[self.pk])

    @property
    def is_confirmed_healthy(self) -> bool:
        """Whether an expert has confirmed that there is no problem."""
        return self.confirmed and is_healthy(self.problem)


class Photo(GeolocatedModel):
    """An uploaded file, with coordinates and time from its EXIF. Only derived images are served."""

    report = models.ForeignKey(Report, models.CASCADE, related_name="photos")
    file = models.CharField(max_length=100)
    name = models.CharField(max_length=255)
    digest = models.CharField(max_length=32, db_index=True)
    taken = models.DateTimeField(null=True)
    status = models.CharField(max_length=16, choices=Status, default=Status.WAITING)
    reason = models.TextField(blank=True)  # why it failed, or has no severity
    flags = models.JSONField(default=list)
    pictures = models.JSONField(default=list)  # which of thumbnail, preview and overlay exist
    severity = models.FloatField(null=True)
    signature = models.BinaryField(null=True)  # its leading features, for finding similar photos
    twin = models.ForeignKey("self", models.SET_NULL, null=True, related_name="copies")
    duplicate = models.BooleanField(default=False)  # of `twin`; if false, a possible repeat shot

    suggested_category = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)
    suggested_label = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)
    confidence = models.FloatField(null=True)
    unfamiliar = models.BooleanField(default=False)
    tagged_by = models.IntegerField(default=0)  # the ID of a `TaggerVersion`

    # Confirmed labels, which are the only training data.
    category = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)
    label = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)
    off_topic = models.BooleanField(default=False)
    is_suggestion_rejected = models.BooleanField(default=False)  # an expert cleared the diagnosis
    confirmed_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["pk"]

    def get_image_name(self, variant: str) -> str:
        """Return the storage name of the derived image `variant`, such as "thumbnail"."""
        return f"{self.file}.{variant}.jpg"

    @property
    def best_category(self) -> str:
        """The confirmed category, or else the suggested one."""
        return self.category or ("" if self.is_suggestion_rejected else self.suggested_category)

    @property
    def best_label(self) -> str:
        """The confirmed diagnosis, or else a suggested one that fits the confirmed category."""
        is_compatible = self.suggested_category in ("", self.best_category)
        is_rejected = self.off_topic or self.is_suggestion_rejected
        return self.label or (self.suggested_label if is_compatible and not is_rejected else "")

    @property
    def is_symptomless(self) -> bool:
        """Whether an expert has confirmed that it shows a healthy plant, or no crop."""
        return self.off_topic or is_healthy(self.label)

    @property
    def is_measurement_overruled(self) -> bool:
        """Whether an expert's decision replaces the measured severity and its overlay."""
        report = self.report
        return self.is_symptomless or report.is_confirmed_healthy or report.is_severity_corrected

    @property
    def effective_severity(self) -> float | None:
        """The measured severity in percent, unless an expert has overruled it."""
        return None if self.is_measurement_overruled else self.severity

    @property
    def effective_pictures(self) -> list[str]:
        """`pictures`, without an overlay that an expert has overruled."""
        is_overruled = self.is_measurement_overruled
        return [name for name in self.pictures if not (name == "overlay" and is_overruled)]


class Frame(models.Model):
    """One image from a camera, with its monitoring result."""

    camera = models.ForeignKey(Camera, models.CASCADE, related_name="frames")
    file = models.CharField(max_length=100)
    name = models.CharField(max_length=255)
    taken = models.DateTimeField()
    has_provisional_time = models.BooleanField(default=False)  # until a worker has read its EXIF
    status = models.CharField(max_length=16, choices=Status, default=Status.WAITING)
    reason = models.TextField(blank=True)
    severity = models.FloatField(null=True)

    class Meta:
        unique_together = [("camera", "file")]
        indexes = [models.Index(fields=["camera", "status", "taken"], name="next_frame")]
