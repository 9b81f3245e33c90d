"""The frames that the viewer shows for a video."""

import io

import cv2
import numpy as np
from PIL import Image

from leafscout import monitor_series
from leafscout.viewer.series import SeriesWorkspace
from tests.support.camera import draw_frame


def test_a_row_of_a_sampled_video_shows_its_own_frame(tmp_path):
    frames = [draw_frame(percent) for percent in (0, 0, 30, 0)]
    video_path = tmp_path / "lapse.avi"
    writer = cv2.VideoWriter(str(video_path), cv2.VideoWriter.fourcc(*"MJPG"), 5, (320, 240))
    for rgb in frames:
        writer.write(rgb[..., ::-1])
    writer.release()
    monitor_series(video_path, tmp_path / "out", every=2)
    workspace = SeriesWorkspace(tmp_path / "out")
    (series,) = workspace.describe()["series"]
    content = workspace.encode_photo(series["id"], 1, is_full_size=True)
    shown = np.asarray(Image.open(io.BytesIO(content)), float)
    assert np.argmin([abs(shown - rgb).mean() for rgb in frames]) == 2
    assert workspace.describe_frame(series["id"], 1)["has_overlay"]
