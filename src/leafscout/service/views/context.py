"""The context that every template receives."""

from django.conf import settings
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject
from django.utils.translation import get_language

from leafscout.service.domain.local_names import load_names


def get_local_names(_request: HttpRequest) -> dict[str, object]:
    """Return ``local_names`` in the page's language. They are loaded only if they are used."""
    return {
        "local_names": SimpleLazyObject(
            lambda: load_names(get_language() or settings.LANGUAGE_CODE)
        )
    }
