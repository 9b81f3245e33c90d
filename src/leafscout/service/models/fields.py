"""Fields that several models share."""

import unicodedata
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from leafscout.service.limits import MAX_NAME_LENGTH


def normalize_term(text: str) -> str:
    """Return the canonical spelling of a crop, problem or product, for storage and comparison."""
    words = unicodedata.normalize("NFKC", text).lower().replace("_", " ").split()
    return " ".join(words)[:MAX_NAME_LENGTH]


class TermField(models.CharField):
    """Text that is normalised by `normalize_term` when it is stored or looked up."""

    def to_python(self, value: Any) -> Any:
        """Return `value`, normalised if it is text."""
        return normalize_term(value) if isinstance(value, str) else value


def create_range_validators(
    min_value: float, max_value: float
) -> list[MinValueValidator | MaxValueValidator]:
    """Return validators for the closed interval from `min_value` to `max_value`."""
    return [MinValueValidator(min_value), MaxValueValidator(max_value)]


class GeolocatedModel(models.Model):
    """A record with optional coordinates, in WGS 84 degrees."""

    latitude = models.FloatField(
        _("latitude"), null=True, blank=True, validators=create_range_validators(-90, 90)
    )
    longitude = models.FloatField(
        _("longitude"), null=True, blank=True, validators=create_range_validators(-180, 180)
    )

    class Meta:
        abstract = True

    @property
    def coordinates(self) -> tuple[float, float] | None:
        """Latitude and longitude, if both are known."""
        if self.latitude is None or self.longitude is None:
            return None
        return self.latitude, self.longitude

    def clean(self) -> None:
        """Reject a latitude without a longitude, and the reverse."""
        if (self.latitude is None) != (self.longitude is None):
            raise ValidationError(_("Give both latitude and longitude, or neither."))
