"""Local names of crops, categories and diagnoses. Records always hold the canonical term."""

from django.conf import settings
from django.utils import translation
from django.utils.translation import gettext_lazy as _

from leafscout.service.models import LocalName

# The problems that camera events name. An expert's local name replaces these translations.
_EVENT_NAMES = {
    "yellowing": _("yellowing"),
    "browning": _("browning"),
    "damage": _("damage"),
    "mildew": _("mildew"),
    "pest": _("pest"),
}


def load_names(language: str) -> dict[str, str]:
    """Return the local names in `language`, by canonical term."""
    with translation.override(language):
        event_names = {term: str(name) for term, name in _EVENT_NAMES.items()}
    rows = LocalName.objects.filter(language=language)
    return event_names | dict(rows.values_list("term", "name"))


def load_all_names() -> dict[str, dict[str, str]]:
    """Return the result of `load_names` for each of the service's languages."""
    return {language: load_names(language) for language, _name in settings.LANGUAGES}
