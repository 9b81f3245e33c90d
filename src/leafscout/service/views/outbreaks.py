"""A possible outbreak, with an advisory to the plots nearby."""

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from leafscout.service.access import ADVISE
from leafscout.service.domain import outbreaks
from leafscout.service.exceptions import ErrorCode, RequestError
from leafscout.service.models import Outbreak, OutbreakPlot
from leafscout.service.views.advice import AdviceForm
from leafscout.service.views.case_map import load_plot_points
from leafscout.service.views.map_layout import MapPoint, compute_map_layout
from leafscout.service.views.shortcuts import (
    AuthenticatedRequest,
    get_form_data,
    parse_integers,
    process_form,
    redirect_with_message,
)


def show_outbreak(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show an outbreak, send its advisory or, with `dismiss`, take it out of the queue."""
    outbreak = get_object_or_404(Outbreak, pk=pk)
    members = list(
        outbreaks.get_members(request.user, outbreak)
        .select_related("plot__farm__farmer", "report")
        .order_by("plot__farm__farmer__name", "pk")
    )
    if not members:
        raise Http404
    if "dismiss" in request.POST:
        if not request.user.has_perm(ADVISE):
            raise RequestError(
                _("Only an expert can dismiss an outbreak."), 403, ErrorCode.FORBIDDEN
            )
        outbreaks.dismiss_outbreak(request.user, outbreak)
        return redirect_with_message(request, _("Dismissed. No advisory was sent."), "queue")
    selected_ids = (
        parse_integers(request.POST.getlist("member"))
        if request.method == "POST"
        else [member.pk for member in members if not (member.report or member.is_advised)]
    )

    def save(form: AdviceForm) -> HttpResponse:
        count = outbreaks.warn_plots(request.user, outbreak, selected_ids, **form.cleaned_data)
        message = ngettext("Sent %d advisory.", "Sent %d advisories.", count)
        return redirect_with_message(request, message % count, "queue")

    all_cases = outbreak.members.exclude(report=None)
    return process_form(
        request,
        AdviceForm(*get_form_data(request), initial={"text": outbreaks.draft_advisory(outbreak)}),
        save,
        "outbreak.html",
        outbreak=outbreak,
        members=members,
        selected_ids=set(selected_ids),
        case_members=[member for member in members if member.report],
        case_count=all_cases.count(),
        confirmed_count=all_cases.filter(report__confirmed=True).count(),
        **_build_map_context(request, outbreak, members),
    )


def _build_map_context(
    request: AuthenticatedRequest, outbreak: Outbreak, members: list[OutbreakPlot]
) -> dict[str, object]:
    extent = []
    case_points = []
    report_ids = []
    for member in members:
        coordinates = member.plot.coordinates or (member.report and member.report.coordinates)
        if coordinates:
            extent.append(MapPoint(*coordinates, outbreak.problem))
        if coordinates and member.report_id:
            case_points.append(extent[-1])
            report_ids.append(member.report_id)
    plots = load_plot_points(request.user, outbreak.crop)
    layout = compute_map_layout(case_points, plots, extent, [outbreak.problem])
    markers = [
        (
            marker,
            reverse("report", args=[report_ids[marker.case_indices[0]]])
            if len(marker.case_indices) == 1
            else "#cases",
        )
        for marker in (layout.markers if layout else [])
    ]
    return {"layout": layout, "markers": markers}
