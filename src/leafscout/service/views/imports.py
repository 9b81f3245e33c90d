"""The Import page: a roster, which is previewed before it is imported; old photos; a tagger."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from django.contrib import messages
from django.core import signing
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from leafscout.errors import LeafscoutError
from leafscout.io.photos.discovery import PhotoFile
from leafscout.service import limits
from leafscout.service.domain import taggers
from leafscout.service.domain.photo_import import import_photos
from leafscout.service.exceptions import RequestError
from leafscout.service.views.shortcuts import AuthenticatedRequest, redirect_with_message
from leafscout.service.views.uploads import get_uploads

if TYPE_CHECKING:
    from leafscout.service.domain.roster_parsing import Roster

_ROSTER_SALT = "leafscout.roster"
_MAX_SHOWN_WARNINGS = 10


def import_data(request: AuthenticatedRequest) -> HttpResponse:
    """Show the import forms, or process the one that was posted."""
    error_message = ""
    if request.method == "POST":
        try:
            if "roster" in request.POST:
                return _import_previewed_roster(request)
            return _import_uploads(request)
        except LeafscoutError as error:
            error_message = str(error)
    context = {
        "error": error_message,
        "max_photo_count": limits.MAX_IMPORTED_PHOTOS,
        "megabytes": limits.MAX_REQUEST_BYTES // limits.BYTES_PER_MEGABYTE,
    }
    return render(request, "import.html", context, status=422 if error_message else 200)


def _import_uploads(request: AuthenticatedRequest) -> HttpResponse:
    field_name = next((name for name in _UPLOAD_HANDLERS if name in request.FILES), None)
    if field_name is None:
        raise RequestError(_("No file was received. Choose a file."))
    files = get_uploads(request, field_name)
    if field_name != "photos" and len(files) > 1:
        raise RequestError(_("Send one file at a time."))
    try:
        return _UPLOAD_HANDLERS[field_name](request, files)
    except LeafscoutError as error:
        raise RequestError(_replace_temporary_path(str(error), files[0])) from error


def _replace_temporary_path(message: str, upload: PhotoFile) -> str:
    return message.replace(str(upload.path), upload.name)


def _preview_roster(request: AuthenticatedRequest, files: list[PhotoFile]) -> HttpResponse:
    """Show the result of a dry run. The form carries the parsed rows, so nothing is stored."""
    from leafscout.service.domain.roster_import import import_roster
    from leafscout.service.domain.roster_parsing import read_roster

    roster = replace(read_roster(files[0].path), name=files[0].name)
    context = {
        "name": roster.name,
        "result": import_roster(roster, dry_run=True),
        "warnings": [_replace_temporary_path(warning, files[0]) for warning in roster.warnings],
        "signed_roster": _sign_roster(roster),
    }
    return render(request, "import_preview.html", context)


def _sign_roster(roster: Roster) -> str:
    payload = [roster.name, [asdict(row) for row in roster.rows]]
    return signing.dumps(payload, salt=_ROSTER_SALT, compress=True)


def _import_previewed_roster(request: AuthenticatedRequest) -> HttpResponse:
    from leafscout.service.domain.roster_import import import_roster
    from leafscout.service.domain.roster_parsing import Roster, RosterRow

    try:
        name, rows = signing.loads(request.POST["roster"], salt=_ROSTER_SALT)
    except signing.BadSignature:
        raise RequestError(_("The preview is no longer valid. Choose the file again.")) from None
    result = import_roster(Roster(name, [RosterRow(**row) for row in rows], warnings=[]))
    counts = {"farmers": result.added_farmer_count, "plots": result.added_plot_count}
    return redirect_with_message(
        request, _("Added %(farmers)d farmers and %(plots)d plots.") % counts, "people"
    )


def _import_photos(request: AuthenticatedRequest, files: list[PhotoFile]) -> HttpResponse:
    added_count, reasons = import_photos(dict.fromkeys(files, ""), None)
    for reason in reasons[:_MAX_SHOWN_WARNINGS]:
        messages.warning(request, reason)
    message = _("Added %d photos. They appear here once they are analysed.") % added_count
    return redirect_with_message(request, message, "groups")


def _import_tagger(request: AuthenticatedRequest, files: list[PhotoFile]) -> HttpResponse:
    version = taggers.import_tagger(files[0].path)
    return redirect_with_message(request, _("Version %d is in use.") % version.pk, "taggers")


_UPLOAD_HANDLERS: dict[str, Callable[[AuthenticatedRequest, list[PhotoFile]], HttpResponse]] = {
    "sheet": _preview_roster,
    "photos": _import_photos,
    "tagger": _import_tagger,
}
