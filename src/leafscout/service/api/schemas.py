"""The API's request and response bodies. Class names and docstrings appear in its schema."""

import datetime as dt
from typing import Annotated, Literal

from django.urls import reverse
from ninja import Field, Schema

from leafscout.service import models
from leafscout.service.domain import certification
from leafscout.service.exceptions import ErrorCode
from leafscout.service.limits import MAX_NAME_LENGTH, MAX_TEXT_LENGTH
from leafscout.service.models import Kind, Role, Stage, State, Status

_NO_NULL = r"^[^\x00]*$"
_NOT_BLANK = r"^[^\x00]*[^\x00\s][^\x00]*$"
Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH, pattern=_NOT_BLANK)]
OptionalName = Annotated[str, Field(max_length=MAX_NAME_LENGTH, pattern=_NO_NULL)]
Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH, pattern=_NOT_BLANK)]
Key = Annotated[
    str,
    Field(
        pattern=r"^[A-Za-z0-9_-]{1,64}$",
        description="Made at random by the client, once, and sent again with every retry.",
    ),
]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Picture = Literal["thumbnail", "preview", "overlay"]


class Problem(Schema):
    """The reason why a request was not fulfilled."""

    detail: str = Field(description="In the language of `Accept-Language`.")
    code: ErrorCode
    values: dict[str, str | int] = Field(description="The values that `detail` names.")


class Pending(Schema):
    """The reason why a result is not ready yet."""

    detail: str


class OutboxIn(Schema):
    """The number of items that a phone has not sent."""

    device: Key
    count: int = Field(ge=0, le=10**6)


class JoinIn(Schema):
    """An invitation to redeem."""

    code: Name = Field(description="The last part of the invitation's link.")
    key: Key


class Person(Schema):
    """A farmer, expert or administrator."""

    id: int
    name: str
    role: Role


class Joined(Schema):
    """A phone's bearer token, and the farmer whom it authenticates."""

    token: str
    person: Person
    account: str = Field(description="The same at each joining of this farmer, and nobody else's.")


class HarvestBasis(Schema):
    """The entry of the input log that sets a harvest date."""

    input_id: int = Field(alias="entry.pk")
    product: str = Field(alias="entry.product")
    date: dt.date = Field(alias="entry.date")
    interval_days: int
    listed_interval_days: int | None = Field(description="As listed now. The longer one applies.")


class Harvest(Schema):
    """The earliest harvest date, and the products whose pre-harvest interval is unknown."""

    earliest: dt.date | None = Field(
        description="Null while a product is unknown or none was used."
    )
    unknown: list[str]
    basis: HarvestBasis | None


class Plot(Schema):
    """An area with one crop."""

    id: int
    name: str
    farm: str = Field(alias="farm.name")
    farmer: int = Field(alias="farm.farmer_id")
    crop: str
    stage: Stage | Literal[""]
    hectares: float | None
    harvest: Harvest

    @staticmethod
    def resolve_harvest(plot: models.Plot) -> certification.HarvestDate:
        """Compute the `harvest` field."""
        return certification.compute_harvest_date(plot)


class Product(Schema):
    """A product's pre-harvest interval on one crop."""

    name: str
    crop: str
    ingredient: str
    interval_days: int


class Applied(Schema):
    """One application of an input."""

    date: dt.date
    product: Name
    dose: Name
    operator: Name
    ingredient: OptionalName = Field("", description="Taken from the list, for a product on it.")


class CorrectionIn(Applied):
    """The corrected values of an input log entry."""

    reason: Text
    withdrawn: bool = False
    same_ingredient: bool = Field(False, description="Keep the old ingredient for a new product.")


class Input(Applied):
    """An entry of a plot's input log."""

    id: int
    plot_id: int
    report_id: int
    crop: str
    interval_days: int | None = Field(description="As listed when the entry was made.")
    corrects_id: int | None
    reason: str
    withdrawn: bool
    recorded: dt.datetime


class ReportIn(Schema):
    """The fields of a new report."""

    key: Key
    plot: int
    kind: Literal["problem", "growth", "input"]
    note: str = Field("", max_length=MAX_TEXT_LENGTH, pattern=_NO_NULL)
    guess: OptionalName = Field("", description="What the farmer takes the problem to be.")
    stage: Stage | None = None
    taken: dt.datetime | None = Field(None, description="If absent or in the future, it is now.")
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    date: dt.date | None = Field(None, description="This and the rest are for the kind `input`.")
    product: Name | None = None
    dose: Name | None = None
    operator: Name | None = None
    ingredient: OptionalName = ""


class Photo(Schema):
    """A report's photo, with its analysis."""

    id: int
    status: Status
    reason: str
    flags: list[str]
    unfamiliar: bool
    duplicate: bool
    off_topic: bool
    severity_percent: float | None = Field(alias="effective_severity")
    pictures: dict[Picture, str] = Field(description="The URLs of the images derived so far.")

    @staticmethod
    def resolve_pictures(photo: models.Photo) -> dict[str, str]:
        """Compute the `pictures` field."""
        return {
            variant: reverse("api:picture", args=[photo.pk, variant])
            for variant in photo.effective_pictures
        }


class Report(Schema):
    """A report, with its analysis so far."""

    id: int
    key: str
    plot_id: int | None
    kind: Kind
    note: str
    guess: str
    stage: Stage | Literal[""]
    taken: dt.datetime
    received: dt.datetime
    status: Status
    state: State
    closed: dt.datetime | None = Field(description="When an expert closed it without advice.")
    category: str
    problem: str
    confirmed: bool = Field(description="If not, `category` and `problem` are only suggestions.")
    confidence: float | None
    severity_percent: float | None = Field(alias="severity")
    severity_corrected: bool = Field(alias="is_severity_corrected")
    photos: list[Photo]


class ReplyIn(Schema):
    """A new reply to an advisory."""

    key: Key
    text: Text


class Reply(Schema):
    """A message in an advisory's thread."""

    id: int
    author: Person
    text: str
    sent: dt.datetime


class Advisory(Reply):
    """An expert's advice, with its replies."""

    plot_id: int
    report_id: int | None
    updated: dt.datetime
    read: dt.datetime | None = Field(description="Null while it holds something new to the farmer.")
    replies: list[Reply]


class Moment(Schema):
    """A timeline event. Exactly one of `report`, `advisory` and `input` is not null."""

    time: dt.datetime
    report: Report | None
    advisory: Advisory | None
    input: Input | None


class Tagger(Schema):
    """The active tagger version."""

    version: int = Field(alias="pk")
    created: dt.datetime
    classes: list[str]


class Overview(Schema):
    """The records that a phone stores for offline use."""

    person: Person
    plots: list[Plot]
    products: list[Product]
    reports: list[Report]
    advisories: list[Advisory]
    inputs: list[Input] = Field(description="Those that are neither corrected nor withdrawn.")
    names: dict[str, dict[str, str]] = Field(description="Local names, by language and term.")
    stranded_count: int = Field(description="Unsent items on the farmer's revoked phones.")
    graphs: str = Field(description="The `edition` that `/graphs` gives now.")


class Graph(Schema):
    """An ONNX file, with its size in bytes."""

    size: int
    parts: list[str] = Field(description="The SHA-256 of each part of the ONNX file, in order.")


class TaggerClass(Schema):
    """One class that the tagger predicts."""

    category: str
    label: str


class TaggerGraphs(Schema):
    """The ONNX files of a tagger version."""

    version: int
    classes: list[TaggerClass]
    network: Graph
    classifier: Graph


class Graphs(Schema):
    """The ONNX files that a phone runs."""

    edition: str
    photo_side: int = Field(description="Shrink a photo to this shorter side, or a little more.")
    checks: Graph
    severity: Graph | None
    tagger: TaggerGraphs | None


class Frame(Schema):
    """A camera's frame."""

    id: int
    taken: dt.datetime
    status: Status
