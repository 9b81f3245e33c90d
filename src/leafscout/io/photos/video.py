"""Video decoding that accounts for damaged and missing frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from leafscout.errors import LeafscoutError
from leafscout.io.photos.decoding import MAX_PIXELS, Photo

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".3gp", ".mts"}
)
# These containers store a frame count. For the others it is estimated from the file's duration,
# which includes the audio track.
_EXACT_COUNT_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".3gp"})
_DURATION_TOLERANCE_SECONDS = 0.5
_COUNT_TOLERANCE_FRAMES = 0.5
_TIMESTAMP_TOLERANCE_FRAMES = 0.1
_MAX_CONSECUTIVE_FAILURES = 1000  # OpenCV reports a bad packet and the end of the file alike
_PREDICTED_FRAME_TYPES = (ord("P"), ord("B"))
_RAW_PACKET_MODE = (cv2.CAP_PROP_FORMAT, -1)


@dataclass(frozen=True)
class VideoFrame:
    """A decoded frame. `index` counts from 0."""

    index: int
    photo: Photo


@dataclass(frozen=True)
class MissingFrames:
    """Consecutive frames that cannot be decoded. `indices` count from 0."""

    indices: range


class Video:
    """A video file. `header_frame_count` is 0 if its header states no frame count."""

    def __init__(self, path: Path) -> None:
        self._path = path
        capture = self._open_capture()
        pixel_count = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        if not capture.isOpened() or not 0 < pixel_count <= MAX_PIXELS:
            raise LeafscoutError(
                f"{path} cannot be read as a video. Copy it again, or save it as H.264 in MP4."
            )
        self.header_frame_count = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        self._frame_rate = capture.get(cv2.CAP_PROP_FPS)
        capture.release()

    def read_frames(self, *, start: int = 0, step: int = 1) -> Iterator[VideoFrame | MissingFrames]:
        """Yield upright frames and runs of missing frames, in order, from the index `start`.

        A frame is yielded if its index is a multiple of `step`; a missing run always is.
        """
        timestamps = self._read_packet_timestamps()
        has_constant_rate = _is_constant_rate(timestamps)
        is_truncated = self._is_truncated(timestamps, has_constant_rate=has_constant_rate)
        next_index = 0
        first_timestamp = 0.0
        is_trimmed = False
        capture = self._open_capture()
        try:
            for timestamp, failure_count in self._grab_frames(capture):
                if not next_index and not failure_count:
                    first_timestamp = timestamp  # not 0 for B-frames in AVI
                    frame_type = capture.get(cv2.CAP_PROP_FRAME_TYPE)
                    is_trimmed = frame_type in _PREDICTED_FRAME_TYPES
                if is_truncated and timestamp >= timestamps[-1]:
                    break  # the last packet of a truncated file is usually partial
                index = next_index + failure_count
                if has_constant_rate:  # exact even if the decoder reorders frames or skips packets
                    index = max(round(timestamp - first_timestamp), next_index)
                if index > next_index >= start:
                    yield MissingFrames(range(next_index, index))
                if index >= start and index % step == 0:
                    yield _retrieve_frame(capture, index)
                next_index = index + 1
        finally:
            capture.release()
        if is_truncated:
            end_index = max(self.header_frame_count, next_index + 1)
        elif is_trimmed:  # its leading packets are only references for the first frame
            end_index = next_index
        else:
            end_index = round(timestamps[-1]) + 1 if has_constant_rate else len(timestamps)
        if end_index > next_index >= start:
            yield MissingFrames(range(next_index, end_index))

    def _open_capture(self, *parameters: int) -> cv2.VideoCapture:
        return cv2.VideoCapture(str(self._path.absolute()), cv2.CAP_FFMPEG, parameters)

    def _grab_frames(self, capture: cv2.VideoCapture) -> Iterator[tuple[float, int]]:
        """Yield each timestamp, in frame intervals, and the count of failed grabs before it."""
        failure_count = 0
        while failure_count < _MAX_CONSECUTIVE_FAILURES:
            if capture.grab():
                yield capture.get(cv2.CAP_PROP_POS_MSEC) * self._frame_rate / 1000, failure_count
                failure_count = 0
            else:
                failure_count += 1

    def _read_packet_timestamps(self) -> list[float]:
        """Return the sorted timestamps, in frame intervals, without decoding any frame."""
        capture = self._open_capture(*_RAW_PACKET_MODE)
        timestamps = sorted(timestamp for timestamp, _ in self._grab_frames(capture))
        capture.release()
        return timestamps

    def _is_truncated(self, timestamps: list[float], *, has_constant_rate: bool) -> bool:
        """Return whether the packets end before both the stated count and the stated duration."""
        if not timestamps:
            return False
        tolerance_frames = _COUNT_TOLERANCE_FRAMES
        if not (has_constant_rate and self._path.suffix.lower() in _EXACT_COUNT_SUFFIXES):
            tolerance_frames += _DURATION_TOLERANCE_SECONDS * self._frame_rate
        duration_frames = timestamps[-1] - min(timestamps[0], 0) + 1
        return self.header_frame_count - max(len(timestamps), duration_frames) > tolerance_frames


def _is_constant_rate(timestamps: list[float]) -> bool:
    """Return whether all `timestamps` are whole frame intervals, and most are consecutive."""
    if len(timestamps) < 2:
        return False
    indices = np.round(timestamps)
    is_aligned = np.abs(indices - timestamps).max() < _TIMESTAMP_TOLERANCE_FRAMES
    return bool(is_aligned and np.median(np.diff(indices)) == 1)


def _retrieve_frame(capture: cv2.VideoCapture, index: int) -> VideoFrame | MissingFrames:
    succeeded, bgr = capture.retrieve()
    if not succeeded:
        return MissingFrames(range(index, index + 1))
    rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
    return VideoFrame(index, Photo(rgb, (rgb.shape[1], rgb.shape[0])))
