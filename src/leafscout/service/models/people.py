"""People, their farms and their plots."""

import secrets
from datetime import date

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import PermissionsMixin
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from leafscout.service.limits import MAX_NAME_LENGTH
from leafscout.service.models.fields import GeolocatedModel, TermField, create_range_validators


class Role(models.TextChoices):
    """What a user may do. `access.PERMISSIONS` gives each role's permissions."""

    FARMER = "farmer", _("Farmer")
    EXPERT = "expert", _("Expert")
    ADMINISTRATOR = "administrator", _("Administrator")
    LEAD = "lead", _("Administrator and expert")


class Stage(models.TextChoices):
    """The growth stage of a crop."""

    SEEDLING = "seedling", _("Seedling")
    VEGETATIVE = "vegetative", _("Growing leaves")
    FLOWERING = "flowering", _("Flowering")
    FRUITING = "fruiting", _("Fruiting")
    RIPENING = "ripening", _("Ripening")
    DORMANT = "dormant", _("Dormant")


def generate_username() -> str:
    """Return a random username, for a user who has not chosen one. Farmers never do."""
    return secrets.token_hex(8)


class User(AbstractBaseUser, PermissionsMixin):
    """A farmer, expert or administrator."""

    username = TermField(
        _("username"), max_length=MAX_NAME_LENGTH, unique=True, default=generate_username
    )
    name = models.CharField(_("name"), max_length=MAX_NAME_LENGTH)
    role = models.CharField(_("role"), max_length=16, choices=Role, default=Role.FARMER)
    member = models.CharField(_("member number"), max_length=MAX_NAME_LENGTH, blank=True)
    phone = models.CharField(_("phone"), max_length=MAX_NAME_LENGTH, blank=True)
    village = models.CharField(_("village"), max_length=MAX_NAME_LENGTH, blank=True)
    is_active = models.BooleanField(_("may sign in"), default=True)
    experts: models.ManyToManyField[User, Assignment] = models.ManyToManyField(
        "self", "farmers", through="Assignment", through_fields=("farmer", "expert"),
        symmetrical=False, blank=True,
    )  # fmt: skip

    objects = BaseUserManager["User"]()
    USERNAME_FIELD = "username"

    class Meta:
        ordering = ["name", "pk"]
        permissions = [
            ("review", "Can review reports and confirm diagnoses"),
            ("advise", "Can send advice and keep its lists"),
            ("administer", "Can add people, import, and see every farmer"),
        ]

    def __str__(self) -> str:
        """Return the user's name."""
        return self.name

    def get_absolute_url(self) -> str:
        """Return the path of the user's page."""
        return reverse("person", args=[self.pk])

    @property
    def is_farmer(self) -> bool:
        """Whether the role is `Role.FARMER`."""
        return self.role == Role.FARMER


class Assignment(models.Model):
    """The assignment of an expert to a farmer."""

    farmer = models.ForeignKey(User, models.CASCADE, related_name="+")
    expert = models.ForeignKey(User, models.CASCADE, related_name="+")

    class Meta:
        unique_together = [("expert", "farmer")]


class Farm(models.Model):
    """A farmer's group of plots."""

    farmer = models.ForeignKey(User, models.CASCADE, related_name="farms")
    name = models.CharField(_("farm"), max_length=MAX_NAME_LENGTH, blank=True)

    class Meta:
        unique_together = [("farmer", "name")]


class Plot(GeolocatedModel):
    """An area with one crop."""

    farm = models.ForeignKey(Farm, models.CASCADE, related_name="plots")
    name = models.CharField(_("name"), max_length=MAX_NAME_LENGTH)
    crop = TermField(_("crop"), max_length=MAX_NAME_LENGTH)
    stage = models.CharField(_("growth stage"), max_length=16, choices=Stage, blank=True)
    hectares = models.FloatField(
        _("hectares"), null=True, blank=True, validators=create_range_validators(0, 1e5)
    )
    season_start = models.DateField(_("season began"), null=True, blank=True)

    class Meta:
        ordering = ["name", "pk"]

    def __str__(self) -> str:
        """Return the full name and crop."""
        return f"{self.full_name} ({self.crop})"

    def get_absolute_url(self) -> str:
        """Return the path of the plot's page."""
        return reverse("plot", args=[self.pk])

    @property
    def full_name(self) -> str:
        """The name, followed by that of the farm if it has one."""
        return ", ".join(filter(None, (self.name, self.farm.name)))

    @property
    def current_season_start(self) -> date | None:
        """`season_start`, unless it is in the future."""
        has_begun = self.season_start and self.season_start <= timezone.localdate()
        return self.season_start if has_begun else None
