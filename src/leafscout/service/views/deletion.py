"""The pages that confirm the deletion of a mistaken person, plot, camera or report."""

from collections.abc import Callable
from functools import partial

from django.db.models import QuerySet
from django.forms import Form
from django.http import HttpResponse
from django.utils.translation import gettext as _

from leafscout.service.access import get_visible_record_or_404
from leafscout.service.domain import deletion, privacy
from leafscout.service.exceptions import RequestError
from leafscout.service.models import Advisory, Camera, InputRecord, Photo, Plot, Report, User
from leafscout.service.views.shortcuts import (
    AuthenticatedRequest,
    get_form_data,
    process_form,
    redirect_with_message,
)
from leafscout.service.views.template_tags import get_headline


def delete_person(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Confirm or perform the deletion of a user."""
    person = get_visible_record_or_404(request.user, User, pk)
    if person == request.user:
        raise RequestError(_("You cannot delete your own account."))
    delete = privacy.erase_farmer if person.is_farmer else deletion.delete_staff_member
    counts = _count_plot_records(Plot.objects.filter(farm__farmer=person))
    return _confirm_deletion(request, person.name, counts, partial(delete, person), "people")


def delete_plot(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Confirm or perform the deletion of a plot."""
    plot = get_visible_record_or_404(request.user, Plot, pk)
    farmer = plot.farm.farmer
    counts = _count_plot_records(Plot.objects.filter(pk=pk))
    delete = partial(deletion.delete_plot, plot)
    return _confirm_deletion(request, f"{farmer} · {plot}", counts, delete, farmer)


def delete_camera(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Confirm or perform the deletion of a camera."""
    camera = get_visible_record_or_404(request.user, Camera, pk)
    counts = {_("Frames"): camera.frames.count()}
    delete = partial(deletion.delete_camera, camera)
    return _confirm_deletion(request, camera.name, counts, delete, camera.plot)


def delete_report(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Confirm or perform the deletion of a report."""
    report = get_visible_record_or_404(request.user, Report, pk)
    name = " · ".join(map(str, filter(None, (get_headline(report), report.farmer, report.plot))))
    counts = {_("Photos"): report.photos.count(), _("Advisories"): report.advisories.count()}
    return _confirm_deletion(
        request, name, counts, partial(deletion.delete_report, report), "queue"
    )


def _count_plot_records(plots: QuerySet[Plot]) -> dict[str, int]:
    return {
        _("Plots"): plots.count(),
        _("Reports"): Report.objects.filter(plot__in=plots).count(),
        _("Photos"): Photo.objects.filter(report__plot__in=plots).count(),
        _("Entries in the input log"): InputRecord.objects.filter(plot__in=plots).count(),
        _("Advisories"): Advisory.objects.filter(plot__in=plots).count(),
        _("Cameras"): Camera.objects.filter(plot__in=plots).count(),
    }


def _confirm_deletion(
    request: AuthenticatedRequest,
    name: str,
    counts: dict[str, int],
    delete: Callable[[], None],
    target: str | Plot | User,
) -> HttpResponse:
    """Show the nonzero `counts` of dependent records or, on POST, call `delete`."""

    def save(_form: Form) -> HttpResponse:
        delete()
        return redirect_with_message(request, _("Deleted."), target)

    nonzero_counts = [(label, count) for label, count in counts.items() if count]
    form = Form(*get_form_data(request))
    return process_form(request, form, save, "delete.html", name=name, counts=nonzero_counts)
