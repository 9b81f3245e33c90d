"""The template tags and filters. They are built in, so templates need no ``load`` tag."""

import secrets
from collections.abc import Mapping, Sequence
from datetime import datetime

import segno
from django import template
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import capfirst
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _

from leafscout.service.domain.labeling import get_label_revision
from leafscout.service.domain.timeline import TimelineEvent
from leafscout.service.models import Photo, Plot, Report

register = template.Library()

_FLAG_LABELS = {
    "blurred": _("blurred"),
    "dark": _("dark"),
    "glare": _("glare"),
    "cut_off": _("cut off"),
    "small": _("small"),
    "no_plant": _("no plant found"),
    "first_page_only": _("only the first page was read"),
}
_CHART_LEFT = 52
_CHART_RIGHT = 620
_CHART_TOP = 16
_CHART_BOTTOM = 150  # the plot area, in SVG user units
_CHART_PADDING = 8  # between the vertical edges and the outermost points
_CHART_STEP_PERCENT = 10  # the severity axis ends at a multiple of this


@register.simple_tag(name="icon")
def render_icon(name: str) -> SafeString:
    """Return the symbol `name` of ``icons.svg``."""
    markup = '<svg class="icon" aria-hidden="true"><use href="/static/icons.svg#{}"/></svg>'
    return format_html(markup, name)


@register.simple_tag(name="tab", takes_context=True)
def render_tab(context: template.Context, route_name: str, icon_name: str, text: str) -> SafeString:
    """Return a menu link, marked as current while a page under its path is shown."""
    path = reverse(route_name)
    current_path = context["request"].path
    is_current = current_path == path or (path != "/" and current_path.startswith(path))
    attribute = mark_safe(' aria-current="page"' if is_current else "")
    return format_html('<a href="{}"{}>{}{}</a>', path, attribute, render_icon(icon_name), text)


@register.filter(name="headline")
def get_headline(report: Report, local_names: Mapping[str, str] | None = None) -> str:
    """Return the local name of the report's diagnosis, or else its kind."""
    return str(capfirst(get_local_name(report.problem, local_names)) or report.get_kind_display())


@register.filter(name="local_name")
def get_local_name(term: str, local_names: Mapping[str, str] | None) -> str:
    """Return the local name of a crop, category or diagnosis, or else `term` itself."""
    return local_names.get(term, term) if local_names else term


@register.filter(name="plot_title")
def get_plot_title(plot: Plot, local_names: Mapping[str, str]) -> str:
    """Return the plot's name and farm, with the local name of its crop."""
    return f"{plot.full_name} ({get_local_name(plot.crop, local_names)})"


@register.simple_tag(name="submission_key")
def render_submission_key() -> SafeString:
    """Return the hidden field by which `deduplicate_submissions` recognises a repeated form."""
    return format_html('<input type="hidden" name="submission" value="{}">', secrets.token_hex(16))


@register.filter(name="class_name")
def format_class_name(name: str) -> str:
    """Return ``category/label`` as "category: label"."""
    return ": ".join(filter(None, name.split("/")))


@register.filter(name="serialized_labels")
def serialize_labels(photo: Photo) -> str:
    """Return the ``id/category/label/revision`` value that `confirm_photos` parses."""
    return f"{photo.pk}/{photo.best_category}/{photo.best_label}/{get_label_revision(photo)}"


@register.filter(name="image_url")
def get_image_url(photo: Photo | None, variant: str = "thumbnail") -> str:
    """Return the URL of the image `variant` of `photo`, or of a placeholder if it has none."""
    has_image = photo and variant in photo.pictures
    return (
        reverse("api:picture", args=[photo.pk, variant])
        if photo and has_image
        else "/static/blank.svg"
    )


@register.filter(name="quality_flags")
def list_quality_flags(photo: Photo | None) -> list[object]:
    """Return the translated warnings about the results for `photo`."""
    if not photo:
        return []
    other_flags = {
        _("duplicate"): photo.duplicate,
        _("unfamiliar"): photo.unfamiliar and not photo.best_category,
        _("not a crop photo"): photo.off_topic,
    }
    flags = [
        _FLAG_LABELS.get(flag, flag.replace("_", " "))
        for flag in photo.flags
        if flag in _FLAG_LABELS or get_language() == "en"
    ]
    return [*flags, *(name for name, is_set in other_flags.items() if is_set)]


@register.filter(name="percent")
def format_probability(probability: float) -> str:
    """Return `probability` as a percentage, capped at 99%."""
    return f"{min(99, round(100 * probability))}%"


@register.filter(name="qr_code")
def render_qr_code(link: str) -> SafeString:
    """Return `link` as an inline SVG QR code."""
    return mark_safe(segno.make(link, error="m").svg_inline(omitsize=True, light="#fff"))


@register.inclusion_tag("parts/severity_chart.html", name="severity_chart")
def render_severity_chart(events: Sequence[TimelineEvent]) -> dict[str, object]:
    """Return the context of a chart of severity over `events` (newest first), if two have one."""
    measurements = [
        (event.time, event.report.severity, event.report)
        for event in events
        if event.report and event.report.severity is not None
    ]
    if len(measurements) < 2:
        return {}
    start = events[-1].time
    end = events[0].time
    max_severity = max(severity for _time, severity, _report in measurements)
    axis_max = min(100, _CHART_STEP_PERCENT * (int(max_severity) // _CHART_STEP_PERCENT + 1))

    def compute_x(time: datetime) -> int:
        fraction = (time - start) / (end - start) if end > start else 0.5
        width = _CHART_RIGHT - _CHART_LEFT - 2 * _CHART_PADDING
        return round(_CHART_LEFT + _CHART_PADDING + width * fraction)

    def compute_y(severity: float) -> int:
        return round(_CHART_BOTTOM - (_CHART_BOTTOM - _CHART_TOP) * severity / axis_max)

    return {
        "points": [
            (compute_x(time), compute_y(severity), report)
            for time, severity, report in measurements
        ],
        "marks": [
            (compute_x(event.time), "advisory" if event.advisory else "input")
            for event in events
            if not event.report
        ],
        "ticks": [(compute_y(value), value) for value in (0, axis_max // 2, axis_max)],
        "start": start,
        "end": end,
    }
