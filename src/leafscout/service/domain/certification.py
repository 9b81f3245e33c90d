"""The append-only input log, the harvest date that it implies, and checks of its evidence."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from leafscout.service.domain.geography import compute_distances
from leafscout.service.exceptions import ErrorCode, RequestError
from leafscout.service.models import InputRecord, Photo, Plot, Product, Status, User
from leafscout.service.models.fields import normalize_term

_DATE_TOLERANCE_DAYS = 1  # allows for clocks and time zones
_DISTANCE_TOLERANCE_METERS = 500  # beyond the plot's own width
_MAX_INTERVAL = timedelta(days=1000)
_MIN_ENTRY_DATE = date(2000, 1, 1)
_SQUARE_METERS_PER_HECTARE = 10_000


@dataclass(frozen=True)
class HarvestDate:
    """The earliest permitted harvest of a plot.

    `earliest` is None if nothing was applied, or if any product has an `unknown` interval.
    `basis` is the entry that sets it.
    """

    earliest: date | None
    unknown: list[str]
    basis: AuditEntry | None = field(default=None, compare=False)

    @property
    def is_pending(self) -> bool:
        """Whether `earliest` is in the future."""
        return self.earliest is not None and self.earliest > timezone.localdate()


@dataclass(frozen=True)
class AuditEntry:
    """A log entry with its effective ingredient and pre-harvest interval (None if unknown)."""

    entry: InputRecord
    ingredient: str
    interval_days: int | None
    listed_interval_days: int | None  # in the current list of products

    @property
    def is_longer_than_listed(self) -> bool:
        """Whether the list's interval was shortened or deleted after the entry was made."""
        return self.interval_days != self.listed_interval_days

    @property
    def harvest_date(self) -> date | None:
        """The first day on which this entry permits a harvest."""
        if self.interval_days is None:
            return None
        return self.entry.date + timedelta(self.interval_days)


def validate_entry_date(entry: InputRecord) -> None:
    """Raise `RequestError` if `entry.date` is in the future or implausibly old."""
    if not _MIN_ENTRY_DATE <= entry.date <= timezone.localdate() + timedelta(_DATE_TOLERANCE_DAYS):
        raise RequestError(
            _("The date is %(date)s. Give the day on which the input was applied."),
            code=ErrorCode.INVALID_DATE,
            values={"date": entry.date.isoformat()},
        )


def append_entry(entry: InputRecord, author: User | None) -> None:
    """Save `entry`, with the ingredient and interval from the current product list."""
    validate_entry_date(entry)
    if product := Product.objects.filter(name=entry.product, crop=entry.crop).first():
        entry.ingredient = product.ingredient
        entry.interval_days = product.interval_days
    entry.author = author
    entry.save()


def correct_entry(
    original: InputRecord, entry: InputRecord, author: User, *, same_ingredient: bool = False
) -> InputRecord:
    """Append `entry` as the correction of `original`. An identical retry adds nothing.

    Another product keeps the ingredient of `original` only with `same_ingredient`.
    """
    is_other_product = normalize_term(entry.product) != normalize_term(original.product)
    is_carried_over = normalize_term(entry.ingredient) == normalize_term(original.ingredient)
    if is_other_product and is_carried_over and not same_ingredient:
        entry.ingredient = ""
    entry.corrects = original
    entry.plot = original.plot
    entry.report = original.report
    entry.crop = entry.crop or original.crop
    try:
        with transaction.atomic():
            append_entry(entry, author)
    except IntegrityError:
        field_names = ("date", "product", "dose", "operator", "reason", "withdrawn", "author")
        values = {name: getattr(entry, name) for name in field_names}
        if existing := InputRecord.objects.filter(corrects=original, **values).first():
            return existing
        raise RequestError(
            _("This entry has been corrected already. Correct the latest one."),
            409,
            ErrorCode.ALREADY_CORRECTED,
        ) from None
    return entry


def get_effective_entries(plot: Plot) -> QuerySet[InputRecord]:
    """Return the plot's entries that are neither corrected nor withdrawn."""
    return plot.inputs.filter(correction=None, withdrawn=False)


def build_audit_entries(entries: QuerySet[InputRecord]) -> list[AuditEntry]:
    """Join `entries` with the product list. If an interval has changed, the longer applies."""
    products = Product.objects.filter(crop__in={entry.crop for entry in entries})
    products_by_key = {(product.crop, product.name): product for product in products}
    audit_entries = []
    for entry in entries:
        product = products_by_key.get((entry.crop, normalize_term(entry.product)))
        listed_interval_days = product.interval_days if product else None
        intervals = (entry.interval_days, listed_interval_days)
        interval_days = max((days for days in intervals if days is not None), default=None)
        ingredient = entry.ingredient or (product.ingredient if product else "")
        audit_entries.append(AuditEntry(entry, ingredient, interval_days, listed_interval_days))
    return audit_entries


def compute_harvest_date(plot: Plot) -> HarvestDate:
    """Return the harvest date implied by this season's entries and by intervals that reach it."""
    season_start = plot.current_season_start or date.min
    first_date = max(season_start, date.min + _MAX_INTERVAL) - _MAX_INTERVAL
    unknown_products = set()
    entries_by_harvest_date = {}
    for audited in build_audit_entries(get_effective_entries(plot).filter(date__gte=first_date)):
        if audited.harvest_date is None:
            if audited.entry.date >= season_start:
                unknown_products.add(audited.entry.product)
        elif audited.harvest_date >= season_start:
            entries_by_harvest_date[audited.harvest_date] = audited
    if unknown_products or not entries_by_harvest_date:
        return HarvestDate(None, sorted(unknown_products))
    earliest = max(entries_by_harvest_date)
    return HarvestDate(earliest, [], entries_by_harvest_date[earliest])


def count_longer_entries(product: Product) -> int:
    """Return the number of entries of `product` whose own, longer interval is still running."""
    entries = InputRecord.objects.filter(
        crop=product.crop, interval_days__gt=product.interval_days, correction=None, withdrawn=False
    )
    today = timezone.localdate()
    return sum(
        1
        for audited in build_audit_entries(entries)
        if normalize_term(audited.entry.product) == product.name
        and (audited.harvest_date or today) > today
    )


def find_unlisted_products(entries: QuerySet[InputRecord]) -> list[tuple[str, str]]:
    """Return the (crop, product) pairs of effective `entries` that have no known interval."""
    unresolved = entries.filter(interval_days=None, correction=None, withdrawn=False).order_by()
    used_products = {
        (crop, normalize_term(name))
        for crop, name in unresolved.values_list("crop", "product").distinct()
    }
    return sorted(used_products - set(Product.objects.values_list("crop", "name")))


def build_season_record(
    plot: Plot, start: date | None, end: date | None
) -> list[tuple[AuditEntry, list[str]]]:
    """Return every version of each entry from `start` to `end`, with its evidence flags."""
    period_entries = plot.inputs.filter(date__range=(start or date.min, end or date.max))
    entries = plot.inputs.filter(report__in=period_entries.values("report")).order_by(
        "report__taken", "report", "pk"
    )
    prefetched_entries = entries.select_related("report", "author", "correction").prefetch_related(
        "report__photos"
    )
    return [
        (audited, list_evidence_flags(audited.entry))
        for audited in build_audit_entries(prefetched_entries)
    ]


def list_evidence_flags(entry: InputRecord) -> list[str]:
    """Return reasons why the evidence may not support `entry`. None reveals a location."""
    photos = entry.report.photos.all()
    flags = [flag for photo in photos for flag in _iterate_photo_flags(photo, entry)]
    if _is_far_from_plot(entry.report.coordinates, entry.plot):
        flags.append(_("sent from elsewhere"))
    return list(dict.fromkeys(flags if photos else [_("no photo"), *flags]))


def _iterate_photo_flags(photo: Photo, entry: InputRecord) -> Iterator[str]:
    if photo.status != Status.DONE:
        yield _("photo not checked")
    elif photo.taken is None:
        yield _("photo has no time")
    if _is_reused(photo):
        yield _("photo used before")
    if (
        photo.taken
        and abs((timezone.localdate(photo.taken) - entry.date).days) > _DATE_TOLERANCE_DAYS
    ):
        yield _("photo taken on %s") % timezone.localdate(photo.taken).isoformat()
    if _is_far_from_plot(photo.coordinates, entry.plot):
        yield _("photo taken elsewhere")


def _is_reused(photo: Photo) -> bool:
    """Return whether an earlier report has `photo`. Either duplicate may be the other's `twin`."""
    is_same_photo = Q(digest=photo.digest) | Q(twin=photo, duplicate=True)
    if photo.duplicate:
        is_same_photo |= Q(pk=photo.twin_id)
    return Photo.objects.filter(is_same_photo, report__lt=photo.report_id).exists()


def _is_far_from_plot(coordinates: tuple[float, float] | None, plot: Plot) -> bool:
    if coordinates is None or plot.coordinates is None:
        return False
    distance_meters = float(compute_distances(coordinates, plot.coordinates))
    return distance_meters > _DISTANCE_TOLERANCE_METERS + math.sqrt(
        (plot.hectares or 0) * _SQUARE_METERS_PER_HECTARE
    )
