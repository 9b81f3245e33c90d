"""The JSON records in a monitoring history. Their keys are stored, and are the tables' columns."""

from typing import Literal, NamedTuple, NotRequired, TypedDict

from leafscout.arrays import UInt8Array


class RunOptions(TypedDict, total=False):
    """The options that affect the figures. One with its default value is absent."""

    profile: str  # as ``name (digest)``
    every: int
    setting: str


class SeriesMetadata(TypedDict):
    """What is stored with the state of a series."""

    timed: bool
    options: RunOptions
    algorithm: NotRequired[int]
    picture: NotRequired[str]  # the path of the last overlay, within the output directory


class FramePosition(TypedDict):
    """The frame to which a row refers."""

    series: str
    file: str
    time: str | None  # ISO 8601
    frame: int  # its index in the series
    rate_per: Literal["day", "frame"]


class ReadingRecord(TypedDict, total=False):
    """The fields of a `Reading`."""

    organ_pixels: int
    severity_percent: float
    necrotic_percent: float
    chlorotic_percent: float
    eaten_percent: float
    mildew_percent: float
    yellowing_depth: float | None
    area_rate: float | None
    severity_rate: float | None
    yellowing_rate: float | None


class LeafRecord(ReadingRecord):
    """The figures of one leaf in one frame."""

    leaf: int


class FrameRecord(FramePosition, ReadingRecord):
    """A row of ``series.csv``. It has figures, flags and leaves only if `status` is ``"ok"``."""

    digest: str
    stamp: str  # the file's size and modification time
    status: str
    reason: str
    flags: NotRequired[str]
    leaves: NotRequired[list[LeafRecord]]


class EventRecord(FramePosition):
    """A row of ``events.csv``."""

    name: str  # identifies the event across recomputations, so that it is sent once
    change: int  # counts from 1 within the series
    change_key: NotRequired[str]  # `Event.change_key`; absent from version 1
    leaf: int | None
    kind: str
    area_percent: float
    colour: str
    rate: float | None
    first_file: str
    first_time: str | None
    summary: str
    meaning: str
    before: str  # the paths of its images, within the output directory
    after: str


class FrameOverlay(NamedTuple):
    """The arguments of `draw_tissue` for one frame, at a reduced size."""

    tissue: UInt8Array  # `Tissue` values, with shape (height, width)
    leaf_centers: dict[int, tuple[float, float]]  # (x, y) in `tissue`, by leaf number
