"""Protection of forms against being sent twice, and against overwriting a colleague's edit."""

import hashlib
from functools import wraps
from typing import Any

from django.db import transaction
from django.forms import ModelForm
from django.http import HttpRequest, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from leafscout.service.models import Submission
from leafscout.service.views.shortcuts import View


def deduplicate_submissions(view: View) -> View:
    """Wrap `view`, so that a repeated POST saves nothing and gets the first one's redirect.

    The form must hold the random field of the ``submission_key`` tag.
    """

    @wraps(view)
    def deduplicated_view(request: HttpRequest, **url_arguments: object) -> HttpResponseBase:
        if "submission" not in request.POST:
            return view(request, **url_arguments)
        digest = _hash_value((request.user.pk, request.path, sorted(request.POST.lists())))
        with transaction.atomic():  # a concurrent repeat waits for this row
            submission, is_new = Submission.objects.get_or_create(digest=digest)
            if not is_new:
                return redirect(submission.location)
            response = view(request, **url_arguments)
            if isinstance(response, HttpResponseRedirect):
                submission.location = response.url
                submission.save()
            else:
                submission.delete()
            return response

    return deduplicated_view


def check_revision(request: HttpRequest, form: ModelForm[Any]) -> str:
    """Return a hash of the stored values of the form's record, for the field ``revision``.

    If another hash was posted, add an error to `form` that names the values it would overwrite.
    """
    stored_values = {name: form.initial.get(name) for name in form.fields}
    revision = _hash_value(stored_values) if form.instance.pk else ""
    if request.POST.get("revision", revision) != revision and form.has_changed():
        differences = "; ".join(
            f"{form[name].label}: {_format_value(stored_values[name])}"
            for name in form.changed_data
        )
        message = _(
            "Not saved: someone changed this after you opened it. It now has %(values)s. "
            "Save again to replace that."
        )
        form.add_error(None, message % {"values": differences})
    return revision


def _format_value(value: object) -> str:
    if isinstance(value, bool):
        return _("yes") if value else _("no")
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    return "–" if value in (None, "") else str(value)


def _hash_value(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
