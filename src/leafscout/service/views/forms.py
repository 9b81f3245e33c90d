"""Fields and widgets that several forms share."""

import secrets
from collections.abc import Iterable
from typing import Any

from django import forms
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _

from leafscout.service.access import get_visible_records
from leafscout.service.models import Plot, User


class AutocompleteInput(forms.TextInput):
    """A text input that suggests `names`."""

    def __init__(self, names: Iterable[str]) -> None:
        super().__init__({"autocomplete": "off"})
        self.names = names

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        """Return the input followed by its ``datalist``."""
        options = format_html_join(
            "", '<option value="{}">', ([option] for option in sorted({*self.names}) if option)
        )
        text_input = super().render(
            name, value, {**(attrs or {}), "list": f"{name}-names"}, renderer
        )
        return format_html('{}<datalist id="{}-names">{}</datalist>', text_input, name, options)


class DatePicker(forms.DateInput):
    """The browser's native date input."""

    input_type = "date"

    def __init__(self) -> None:
        super().__init__(format="%Y-%m-%d")


class MultipleFileInput(forms.FileInput):
    """A file input that accepts several files."""

    allow_multiple_selected = True


class PhotosField(forms.Field):
    """Any number of files. `intake.submit_report` validates them."""

    def __init__(self, *, required: bool = False) -> None:
        super().__init__(
            label=_("Photos"), required=required, widget=MultipleFileInput({"accept": "image/*"})
        )


class IdempotentForm(forms.Form):
    """A form with a random `key`, by which a repeated submission is recognised."""

    key = forms.SlugField(max_length=64, initial=secrets.token_hex, widget=forms.HiddenInput)


def create_crop_input(user: User) -> AutocompleteInput:
    """Return an input that suggests the crops of the plots that `user` may see."""
    return AutocompleteInput(
        get_visible_records(user, Plot).order_by().values_list("crop", flat=True).distinct()
    )


def create_textarea(rows: int, **attributes: str) -> forms.Textarea:
    """Return a multi-line input with these HTML `attributes`."""
    return forms.Textarea({"rows": rows, **attributes})
