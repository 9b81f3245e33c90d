"""Import of a parsed roster's farmers and plots into the database."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model

from leafscout.errors import LeafscoutError
from leafscout.service.access import ADVISE, get_users_with_permission
from leafscout.service.domain.people import get_details_key, get_member_key
from leafscout.service.domain.roster_parsing import Roster, RosterRow
from leafscout.service.models import Farm, Plot, Role, User
from leafscout.service.models.fields import normalize_term

type Change = Literal["added", "updated", "unchanged"]


@dataclass(frozen=True)
class RowResult:
    """The effect of one row. `plot_change` is None for a row with no plot."""

    row: RosterRow
    farmer_change: Change
    plot_change: Change | None


@dataclass
class ImportResult:
    """The effect of each row of a roster, in the file's order."""

    rows: list[RowResult] = field(default_factory=list)

    @property
    def added_farmer_count(self) -> int:
        """The number of new farmers."""
        return [result.farmer_change for result in self.rows].count("added")

    @property
    def added_plot_count(self) -> int:
        """The number of new plots."""
        return [result.plot_change for result in self.rows].count("added")


@transaction.atomic
def import_roster(roster: Roster, *, dry_run: bool = False) -> ImportResult:
    """Add or update all of the roster's farmers and plots, or none. Empty cells change nothing.

    With `dry_run`, the same result is returned and the transaction is rolled back.
    Raises `LeafscoutError`, with the line, at the first row that cannot be imported.
    """
    importer = _RowImporter()
    result = ImportResult()
    for row in roster.rows:
        try:
            result.rows.append(importer.import_row(row))
        except LeafscoutError as error:
            raise LeafscoutError(f"{roster.name}, {row.location}: {error}") from None
    transaction.set_rollback(dry_run)
    return result


class _RowImporter:
    """A farmer is identified by member number, or else by name, phone and village together."""

    def __init__(self) -> None:
        self._farmers_by_key: dict[object, list[User]] = defaultdict(list)
        self._rows_by_farmer: dict[User, list[RosterRow]] = defaultdict(list)
        self._first_row_by_plot: dict[Plot, RosterRow] = {}
        self._experts_by_name: dict[str, list[User]] = defaultdict(list)
        for farmer in User.objects.filter(role=Role.FARMER):
            self._index_farmer(farmer)
        for expert in get_users_with_permission(ADVISE):
            for name in {expert.username, normalize_term(expert.name)}:
                self._experts_by_name[name].append(expert)

    def import_row(self, row: RosterRow) -> RowResult:
        """Save the row's farmer, experts and plot."""
        farmer, farmer_change = self._save_farmer(row)
        if self._assign_experts(farmer, row) and farmer_change == "unchanged":
            farmer_change = "updated"
        if not row.plot and _get_plot_values(row) == ("", None, None, None):
            return RowResult(row, farmer_change, None)
        plot, plot_change = _save_plot(farmer, row)
        first_row = self._first_row_by_plot.setdefault(plot, row)
        if _get_plot_values(first_row) != _get_plot_values(row):
            raise LeafscoutError(f"{first_row.location} has the same plot. Give each its own name.")
        return RowResult(row, farmer_change, plot_change)

    def _save_farmer(self, row: RosterRow) -> tuple[User, Change]:
        values = {
            "name": row.farmer,
            "member": row.member,
            "phone": row.phone,
            "village": row.village,
        }
        farmer = User(password="!", **values)
        if not any(map(str.isalnum, row.farmer + row.member)):
            raise LeafscoutError(f"farmer is {row.farmer!r}. Give a name, or delete the row.")
        matches = self._farmers_by_key[get_details_key(farmer)]
        if row.member:
            unnumbered_matches = [match for match in matches if not match.member]
            matches = self._farmers_by_key[get_member_key(farmer)] or unnumbered_matches
        if matches:
            farmer = _get_single_match(matches, f"farmer {row.farmer!r}")
        if row.farmer and normalize_term(row.farmer) != normalize_term(farmer.name):
            raise LeafscoutError(
                f"member {row.member} is {farmer.name!r}. Correct the number or the name."
            )
        for name in ("member", "phone"):  # keep the leading zeros that a spreadsheet dropped
            if getattr(farmer, name).lstrip("0") == values[name]:
                values[name] = getattr(farmer, name)
        change = _save_record(farmer, values)
        self._reject_namesake(farmer, row)
        self._index_farmer(farmer)
        return farmer, change

    def _reject_namesake(self, farmer: User, row: RosterRow) -> None:
        """Raise if only an unused column distinguishes `row` from an earlier row of `farmer`."""
        for earlier_row in [] if row.member else self._rows_by_farmer[farmer]:
            for heading, value in row.unused_identifiers.items():
                if normalize_term(
                    earlier_row.unused_identifiers.get(heading, value)
                ) != normalize_term(value):
                    raise LeafscoutError(
                        f"{earlier_row.location} also has {row.farmer!r}, with another {heading!r}."
                        " If they are two people, give each a number in a column named 'member'. "
                        f"If they are one, delete the column {heading!r}."
                    )
        if row.unused_identifiers:
            self._rows_by_farmer[farmer].append(row)

    def _assign_experts(self, farmer: User, row: RosterRow) -> bool:
        """Return whether any of the row's experts is new to `farmer`."""
        names = filter(None, map(normalize_term, re.split("[;,]", row.expert)))
        experts = {
            _get_single_match(self._experts_by_name[name], f"expert {name!r}") for name in names
        }
        new_experts = experts and experts.difference(farmer.experts.all())
        farmer.experts.add(*new_experts)
        return bool(new_experts)

    def _index_farmer(self, farmer: User) -> None:
        for key in filter(None, (get_member_key(farmer), get_details_key(farmer))):
            if farmer not in self._farmers_by_key[key]:
                self._farmers_by_key[key].append(farmer)


def _get_single_match(matches: list[User], description: str) -> User:
    if not matches:
        raise LeafscoutError(f"there is no {description}. Add them under People first.")
    if len(matches) > 1:
        raise LeafscoutError(
            f"{description} could be several people. Give a member number or a username."
        )
    return matches[0]


def _get_plot_values(row: RosterRow) -> tuple[str, float | None, float | None, float | None]:
    return normalize_term(row.crop), row.hectares, row.latitude, row.longitude


def _save_plot(farmer: User, row: RosterRow) -> tuple[Plot, Change]:
    name = row.plot or row.crop
    if not name:
        raise LeafscoutError("the row describes a plot but has no crop. Give its crop.")
    for plot in Plot.objects.filter(farm__farmer=farmer).select_related("farm"):
        if normalize_term(plot.name) == normalize_term(name) and normalize_term(row.farm) in (
            "",
            normalize_term(plot.farm.name),
        ):
            break
    else:
        farms = (
            farm
            for farm in farmer.farms.all()
            if normalize_term(farm.name) == normalize_term(row.farm)
        )
        plot = Plot(farm=next(farms, None) or Farm(farmer=farmer))
        _save_record(plot.farm, {"name": row.farm})
    values = {
        "name": name,
        "crop": normalize_term(row.crop),
        "hectares": row.hectares,
        "latitude": row.latitude,
        "longitude": row.longitude,
    }
    return plot, _save_record(plot, values)


def _save_record(record: Model, values: Mapping[str, object]) -> Change:
    """Set the non-empty `values` on `record`; validate and save it if it is new or differs."""
    changed_values = {
        name: value
        for name, value in values.items()
        if value not in ("", None, getattr(record, name))
    }
    if record.pk and not changed_values:
        return "unchanged"
    change: Change = "updated" if record.pk else "added"
    for name, value in changed_values.items():
        setattr(record, name, value)
    try:
        record.full_clean(["farm", "farmer"], validate_unique=False, validate_constraints=False)
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        raise LeafscoutError(f"{name}: {messages[0]}".removeprefix("__all__: ")) from None
    record.save()
    return change
