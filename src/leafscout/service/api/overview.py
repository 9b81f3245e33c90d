"""The records that a farmer's phone stores for offline use."""

from django.db.models import F
from django.utils.translation import gettext as _

from leafscout.service.access import get_visible_records
from leafscout.service.app import graphs
from leafscout.service.domain import local_names, taggers, tokens
from leafscout.service.exceptions import ErrorCode, RequestError
from leafscout.service.models import Advisory, InputRecord, Kind, Plot, Product, Report, User

MAX_RECORD_COUNT = 300  # of each kind of record


def build_overview(farmer: User) -> dict[str, object]:
    """Return the fields of `schemas.Overview` for `farmer`."""
    if not farmer.is_farmer:
        raise RequestError(_("The app is for farmers."), 403, ErrorCode.NOT_FARMER)
    plots = get_visible_records(farmer, Plot).select_related("farm")
    reports = get_visible_records(farmer, Report).exclude(kind=Kind.ARCHIVE, taken=F("received"))
    advisories = get_visible_records(farmer, Advisory).select_related("author")
    inputs = get_visible_records(farmer, InputRecord).filter(correction=None, withdrawn=False)
    return {
        "person": farmer,
        "plots": plots,
        "products": Product.objects.filter(crop__in=plots.values("crop")),
        "reports": reports.order_by("-pk").prefetch_related("photos")[:MAX_RECORD_COUNT],
        "advisories": advisories.prefetch_related("replies__author")[:MAX_RECORD_COUNT],
        "inputs": inputs.order_by("-date", "-pk")[:MAX_RECORD_COUNT],
        "names": local_names.load_all_names(),
        "stranded_count": tokens.count_stranded_items(farmer),
        "graphs": graphs.compute_edition(taggers.get_active_version()),
    }
