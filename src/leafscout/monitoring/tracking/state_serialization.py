"""The stored format of a `TrackerState`: a NumPy archive with a JSON description and no code.

The tables below map field names to stored keys. A field may be renamed, but a key must not be.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from leafscout.errors import LeafscoutError
from leafscout.monitoring.tracking.event_detection import ChangeDetector, ChangeTrack, Timestamp
from leafscout.monitoring.tracking.reference_frame import SURROUNDING_FOLIAGE, ReferenceFrame
from leafscout.monitoring.tracking.tissue_counts import ChangeKind
from leafscout.monitoring.tracking.tracker_state import CurvePoint, TrackerState
from leafscout.segmentation.incremental import IncrementalSegmenter

FORMAT_VERSION = 2

type _StoredValues = Mapping[str, Any]  # a JSON object, or an archive's arrays

_STATE_KEYS = {
    "static_frame_count": "still",
    "displaced_frame_count": "lost",
    "late_frame_count": "late",
    "frame_count": "frames",
    "interval_days": "gap",
    "clock": "clock",
    "is_canopy": "canopy",
    "is_single_leaf": "single_leaf",
    "baseline_hue": "green",
    "baseline_clarity": "clarity",
    "method": "method",
    "last_refresh_clock": "looked",
    "previous_clock": "previous_clock",
    "first_utc_offset": "first_utc_offset",
    "last_utc_offset": "last_utc_offset",
}
_STATE_ARRAY_KEYS = {"unchanged_image": "before", "occluder_mask": "intruders"}
_REFERENCE_KEYS = {
    "has_plain_backdrop": "plain",
    "is_canopy": "canopy",
    "is_outdated": "is_outdated",
    "feature_offset": "feature_offset",
    "feature_reuse_area": "feature_reuse_area",
}
_REFERENCE_ARRAY_KEYS = {
    "rgb": "look",
    "tissue": "tissue",
    "leaf_labels": "leaves",
    "age": "age",
    "initial_tint": "origin",
    "counted": "counted",
    "patch_features": "patch_features",
}
_TRACK_KEYS = {
    "baseline_percent": "start",
    "current_percent": "now",
    "reported_percent": "reported",
    "pending_frame_count": "waited",
}
_TIMESTAMP_KEYS = {"file": "file", "time": "time", "clock": "clock"}
_NETWORK_PREFIX = "network/"
_REFERENCE_PREFIX = "view{index}/"


def serialize_state(state: TrackerState) -> bytes:
    """Return `state` as a compressed NumPy archive."""
    description = {
        "version": FORMAT_VERSION,
        **_encode_fields(state, _STATE_KEYS),
        "views": [_encode_fields(reference, _REFERENCE_KEYS) for reference in state.references],
        "accounts": {
            label: _encode_detector(detector) for label, detector in state.detectors.items()
        },
        "trails": state.curve_points,
    }
    arrays = {
        **_encode_fields(state, _STATE_ARRAY_KEYS),
        **_add_prefix(state.segmenter.get_weights(), _NETWORK_PREFIX),
        "description": np.frombuffer(json.dumps(description).encode(), np.uint8),
    }
    for index, reference in enumerate(state.references):
        reference_arrays = _encode_fields(reference, _REFERENCE_ARRAY_KEYS)
        arrays |= _add_prefix(reference_arrays, _REFERENCE_PREFIX.format(index=index))
    buffer = io.BytesIO()
    present_arrays = {key: array for key, array in arrays.items() if array is not None}
    np.savez_compressed(buffer, allow_pickle=False, **present_arrays)
    return buffer.getvalue()


def deserialize_state(content: bytes) -> TrackerState:
    """Invert `serialize_state`. Raise `LeafscoutError` if `content` is damaged or too new."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            arrays = dict(archive)
        description = json.loads(arrays["description"].tobytes())
        if description["version"] > FORMAT_VERSION:
            raise LeafscoutError(
                f"The series' state has format version {description['version']}, which is from "
                "a newer leafscout. Upgrade leafscout."
            )
        return _decode_state(description, arrays)
    except LookupError, TypeError, ValueError, EOFError, zipfile.BadZipFile, zlib.error:
        raise LeafscoutError(
            "The series' state is damaged. Start again in a new output directory."
        ) from None


def _encode_fields(instance: object, keys: Mapping[str, str]) -> _StoredValues:
    return {key: getattr(instance, name) for name, key in keys.items()}


def _decode_fields(values: _StoredValues, keys: Mapping[str, str]) -> _StoredValues:
    """Return constructor arguments. A field whose key is absent keeps its default."""
    return {name: values[key] for name, key in keys.items() if key in values}


def _add_prefix(values: _StoredValues, prefix: str) -> _StoredValues:
    return {prefix + key: value for key, value in values.items()}


def _select_prefix(values: _StoredValues, prefix: str) -> _StoredValues:
    return {key.removeprefix(prefix): values[key] for key in values if key.startswith(prefix)}


def _encode_detector(detector: ChangeDetector) -> _StoredValues:
    tracks = [
        {
            **_encode_fields(track, _TRACK_KEYS),
            "first": track.first_seen and _encode_fields(track.first_seen, _TIMESTAMP_KEYS),
            "since": track.rate_origin,
        }
        for track in detector.tracks.values()
    ]
    return {"courses": tracks, "area": detector.baseline_area, "is_outdated": detector.is_outdated}


def _decode_detector(values: _StoredValues) -> ChangeDetector:
    tracks = {
        ChangeKind(number): ChangeTrack(
            **_decode_fields(track, _TRACK_KEYS),
            first_seen=track["first"]
            and Timestamp(**_decode_fields(track["first"], _TIMESTAMP_KEYS)),
            rate_origin=tuple(track["since"]),
        )
        for number, track in enumerate(values["courses"], 1)
    }
    return ChangeDetector(tracks, values["area"], values.get("is_outdated", False))


def _decode_reference(values: _StoredValues, arrays: _StoredValues, index: int) -> ReferenceFrame:
    reference_arrays = _select_prefix(arrays, _REFERENCE_PREFIX.format(index=index))
    if "counted" not in reference_arrays:  # version 1
        counted_mask = reference_arrays["leaves"] != SURROUNDING_FOLIAGE
        reference_arrays = {**reference_arrays, "counted": counted_mask.view(np.uint8)}
    return ReferenceFrame(
        **_decode_fields(values, _REFERENCE_KEYS),
        **_decode_fields(reference_arrays, _REFERENCE_ARRAY_KEYS),
    )


def _decode_state(description: _StoredValues, arrays: _StoredValues) -> TrackerState:
    return TrackerState(
        references=[
            _decode_reference(values, arrays, index)
            for index, values in enumerate(description["views"])
        ],
        segmenter=IncrementalSegmenter(dict(_select_prefix(arrays, _NETWORK_PREFIX))),
        detectors={
            int(label): _decode_detector(values)
            for label, values in description["accounts"].items()
        },
        curve_points={
            int(label): [CurvePoint(*point) for point in points]
            for label, points in description["trails"].items()
        },
        **_decode_fields(arrays, _STATE_ARRAY_KEYS),
        **_decode_fields(description, _STATE_KEYS),
    )
