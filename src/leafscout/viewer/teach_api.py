"""`teach_profile`, which fits a profile to annotations or to corrections made in the viewer."""

from collections.abc import Callable
from pathlib import Path

from leafscout.execution.batch import ProgressCallback
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import PathLike
from leafscout.io.photos.sources import Photos
from leafscout.severity.annotations.mask_classes import MaskClasses
from leafscout.severity.options import Organ, Setting, SeverityOptions
from leafscout.severity.profiles.api import TeachResult, teach_from_annotations


def teach_profile(
    photos: Photos,
    out: PathLike,
    *,
    masks: PathLike | None = None,
    mask_classes: MaskClasses | None = None,
    palettes: PathLike | None = None,
    ratings: PathLike | None = None,
    organ: Organ = "leaf",
    setting: Setting = "auto",
    workers: int | None = None,
    on_page: Callable[[str], object] = print,
    progress: ProgressCallback | None = None,
) -> TeachResult:
    """Write a profile that makes `measure_severity` follow the user's definition of disease.

    Without `masks`, `palettes` or `ratings`, serve the viewer on a sample of the photos, and
    block until the user saves a profile.

    Parameters
    ----------
    photos : str, Path, numpy.ndarray, or a sequence of them
        Files, directories to search recursively, or uint8 RGB arrays of shape (height, width, 3).
    out : str or Path
        The profile file to write. An existing file is replaced only if it is a profile or empty.
    masks : str or Path, optional
        A directory of full or partial masks, or a COCO, CVAT or Label Studio export. At most 200
        masks are used.
    mask_classes : mapping, optional
        The class of a category or mask value, such as ``{"bean": "healthy"}``.
    palettes : str or Path, optional
        A directory of colour samples, with names that start with ``healthy`` and ``lesion``.
        They are applied to at most 20 photos.
    ratings : str or Path, optional
        A table with the columns `file` and `severity_percent`, for 3 or more photos. At most 200
        are used.
    organ, setting, workers, progress
        As in `measure_severity`.
    on_page : callable
        Called with the URL of the page once it is served.

    Returns
    -------
    TeachResult
        The profile's path, and the photos that were used.

    Raises
    ------
    LeafscoutError
        If the options conflict, `out` is another kind of file, or no photo yields training data.

    Examples
    --------
    Teach that yellow tissue is not disease.

    >>> from pathlib import Path
    >>> import numpy as np
    >>> from PIL import Image
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> leaf = draw_leaf(30, width=480)  # 18% necrotic and 12% chlorotic
    >>> Path("marks").mkdir()
    >>> Image.fromarray(np.uint8([0, 1, 2, 1])[leaf.tissue]).save("marks/0.png")
    >>> result = leafscout.teach_profile(leaf.rgb, "profile.json", masks="marks")
    >>> table = leafscout.measure_severity(leaf.rgb, profile=result.profile).to_frame()
    >>> table["severity_percent"].between(16, 20).tolist()
    [True]
    """
    if masks is None and palettes is None and ratings is None and not mask_classes:
        from leafscout.viewer.teach_page import teach_in_viewer  # the server is slow to import

        options = SeverityOptions(organ, setting)
        return teach_in_viewer(photos, Path(out), options, WorkerPool(workers), on_page, progress)
    return teach_from_annotations(
        photos,
        out,
        masks=masks,
        mask_classes=mask_classes,
        palettes=palettes,
        ratings=ratings,
        organ=organ,
        setting=setting,
        workers=workers,
        progress=progress,
    )
