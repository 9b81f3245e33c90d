"""`measure_severity`: disease severity for each photo and each leaf of a batch."""

import hashlib
import json
import logging
import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from leafscout.backbones.devices import Device
from leafscout.errors import LeafscoutError
from leafscout.execution.batch import ProgressCallback, run_batch
from leafscout.execution.output_directory import OutputDirectory
from leafscout.execution.output_guard import guard_outputs
from leafscout.execution.photo_locations import save_photo_locations
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.corrections import lock_corrections
from leafscout.io.files import PathLike
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.sources import Photos, gather_photos
from leafscout.segmentation.options import Method, SegmentOptions, Superpixels
from leafscout.severity.annotations.loading import Masks, exclude_mask_files
from leafscout.severity.annotations.mask_classes import MaskClasses
from leafscout.severity.calibration.scale import Scale, ScaleSource, parse_scale
from leafscout.severity.corrections.edits import read_all_edits
from leafscout.severity.counting_options import CountingOptions
from leafscout.severity.grid.shape import parse_grid
from leafscout.severity.mask_inputs import find_mask_inputs, find_modified_masks, is_output_masks
from leafscout.severity.options import Classifier, Organ, Setting, SeverityOptions
from leafscout.severity.ordinal_scale import Classes, OrdinalScale, parse_classes
from leafscout.severity.photo_task import (
    ALGORITHM_VERSION,
    IMAGE_SUFFIXES,
    dispatch_severity_task,
    run_severity_task,
)
from leafscout.severity.profiles.profile import NetworkProfile, read_profile
from leafscout.severity.publishing import COCO_FILE, OUTPUT_FILES, publish_records
from leafscout.severity.reruns import SeverityCommand, register_run, warn_about_profile_results
from leafscout.severity.result import SeverityResult
from leafscout.severity.review import match_review, merge_review
from leafscout.severity.run_settings import RunSettings, save_run

_LOG = logging.getLogger("leafscout")
_PROFILE_DIGEST_LENGTH = 16  # hexadecimal digits


class SeverityConfig:
    """Everything that determines a photo's figures: the options and the profile.

    `description` holds both as JSON data, for cache keys and reports.
    """

    def __init__(self, options: SeverityOptions, profile: PathLike | None = None) -> None:
        """Read the file `profile`, if given, and check that it matches `options.organ`."""
        self.options = options
        self.profile = None if profile is None else read_profile(profile)
        self.description = {**options.to_dict(), "classifier": options.classifier}
        if self.profile:
            if options.classifier != "network":
                raise LeafscoutError(
                    f"classifier must be 'network' for a profile, got {options.classifier!r}."
                )
            if self.profile.organ != options.organ:
                raise LeafscoutError(
                    f"{profile} was not taught on {options.organ}: "
                    f"organ must be {self.profile.organ!r} for this profile."
                )
            digest = hashlib.sha256(json.dumps(self.profile.to_json()).encode()).hexdigest()
            file_name = Path(str(profile)).name
            self.description["profile"] = f"{file_name} ({digest[:_PROFILE_DIGEST_LENGTH]})"
        if isinstance(self.profile, NetworkProfile) and not self.profile.has_current_weights:
            _LOG.warning(
                "%s was taught with other weights of the tissue network, so its figures may "
                "differ from earlier ones. Run `leafscout teach` again to refit it.",
                profile,
            )


def measure_severity(
    photos: Photos,
    out: PathLike | None = None,
    *,
    organ: Organ = "leaf",
    profile: PathLike | None = None,
    scale: Scale = None,
    grid: str | Sequence[int] | None = None,
    symptoms: str | Iterable[str] | None = None,
    classes: Classes | None = None,
    min_lesion: str | None = None,
    roi: str | Sequence[float | str] | None = None,
    trim_rim: str | None = None,
    masks: Masks | None = None,
    mask_classes: MaskClasses | None = None,
    review: PathLike | None = None,
    coco: bool = False,
    classifier: Classifier = "network",
    setting: Setting = "auto",
    method: Method = "fast",
    superpixels: Superpixels | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "auto",
    progress: ProgressCallback | None = None,
) -> SeverityResult:
    """Measure the affected percentage of the leaves, or the fruit, in each photo.

    Parameters
    ----------
    photos : str, Path, numpy.ndarray, PIL.Image.Image, or a sequence or mapping of them
        Files, directories to search recursively, ``s3://`` URLs, Pillow images, or uint8 RGB
        arrays of shape (height, width, 3). The keys of a mapping name its images.
    out : str or Path, optional
        The directory for the tables, masks and report. A rerun reuses the results in it.
    organ : {"leaf", "fruit", "plant"}
        The organ on which to measure disease. "plant" gives a row for each whole plant.
    profile : str or Path, optional
        A file written by `teach_profile`.
    scale : float, str, Path or pandas.DataFrame, optional
        Adds sizes in millimetres. It is pixels per millimetre, a resolution such as "300dpi",
        "scanner" for each file's stored resolution, or a table with `file` and `pixels_per_mm`. Or
        it is an object in each photo, with its side in millimetres: "marker:20" (ArUco 4×4, which
        also corrects perspective), "square:20", or "card" (which also corrects colour).
    grid : str or (int, int), optional
        The rows and columns in which the organs lie, such as "4x6". `leaves` then has a row for
        each cell, including empty ones.
    symptoms : str or sequence of str, optional
        Which of "necrotic", "chlorotic", "mildew" and "eaten" count as affected. By default, all.
    classes : "horsfall-barratt" or sequence of float, optional
        An ordinal scale, or its upper limits in percent. Adds `severity_class`.
    min_lesion : str, optional
        The area of the smallest lesion that is counted: "0.02%" of the organ (the default), or
        such as "0.5mm2" or "20px". Smaller ones still add to the severity.
    roi : str or sequence, optional
        Measure only the rectangle (x, y, width, height), each in pixels or such as "10%".
    trim_rim : str, optional
        Exclude a band along each organ's outline, such as "10%" of its radius, "1mm" or "8px".
    masks : str, Path, numpy.ndarray, or a sequence or mapping of arrays, optional
        Measure from these masks: a directory, a COCO, CVAT or Label Studio export, an array of
        shape (height, width) for each photo, or arrays by photo name. Photos without a mask are
        measured as usual.
    mask_classes : mapping, optional
        The class of a category or value in `masks`, such as ``{1: "lesion"}``.
    review : str or Path, optional
        A table of verdicts, which is merged into ``review.csv`` in `out`.
    coco : bool
        Also write the masks to ``masks.json`` in `out`.
    classifier : {"network", "segments"}
        What finds the organs and their lesions: the tissue network, or self-trained segments named
        by colour (Bhatt et al., 2019; leaves only, and without a profile).
    setting : {"auto", "plain", "field"}
        "plain" runs the network without pretrained features, so it needs no download but is less
        accurate. "field" is the same as "auto".
    method : str
        The segmentation method of the classifier "segments", as in `segment_photos`.
    superpixels : str, optional
        The superpixel algorithm, as in `segment_photos`. By default, that of `method`.
    seed : int
        The seed of the segmentation.
    workers : int, optional
        The number of worker processes. By default, up to one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then measure the photos.
    device : str
        The device on which the "reference" method runs. "auto" selects a GPU if there is one.
    progress : callable, optional
        Called with the number of finished photos and the total.

    Returns
    -------
    SeverityResult
        It has a row for every photo. One that cannot be measured has a `status`, a `reason` and
        empty figures.

    Raises
    ------
    LeafscoutError
        If an option, the profile or the review is invalid, or if `out` holds files that the run
        must not overwrite.

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> table = leafscout.measure_severity(draw_leaf(20).rgb).to_frame()
    >>> table["status"].tolist()
    ['ok']
    >>> table["severity_percent"].between(18, 22).tolist()
    [True]
    """
    counting = CountingOptions.parse(symptoms, min_lesion, roi, trim_rim)
    options = SeverityOptions(
        organ,
        setting,
        SegmentOptions(method, superpixels, seed, device),
        classifier,
        counting,
        None if grid is None else parse_grid(grid),
    )
    config = SeverityConfig(options, profile)
    ordinal_scale = None if classes is None else parse_classes(classes)
    photo_files = exclude_mask_files(gather_photos(photos, allow_remote=True), masks)
    output_directory = OutputDirectory(out)
    result = measure_batch(
        photo_files,
        output_directory,
        config,
        WorkerPool(workers, scheduler),
        progress,
        scale=scale,
        classes=ordinal_scale,
        masks=masks,
        mask_classes=mask_classes,
        review=review,
        inputs=[profile],
        extra_files=[COCO_FILE] if coco else [],
    )
    if coco:
        result.write_coco(output_directory.path / COCO_FILE)
    return result


def measure_batch(
    photos: Sequence[PhotoFile],
    output_directory: OutputDirectory,
    config: SeverityConfig,
    workers: WorkerPool,
    progress: ProgressCallback | None,
    *,
    command: SeverityCommand = "severity",
    scale: Scale | ScaleSource = None,
    classes: OrdinalScale | None = None,
    masks: Masks | None = None,
    mask_classes: MaskClasses | None = None,
    review: PathLike | None = None,
    inputs: Sequence[object] = (),
    extra_files: Sequence[str] = (),
) -> SeverityResult:
    """Run `measure_severity` on behalf of `command`, on photos that are already gathered.

    `inputs` must not be overwritten. `extra_files` are outputs that the caller writes afterwards.
    """
    names = [photo.name for photo in photos]
    scale_source = parse_scale(scale, names)
    run_options = config.description | ({"scale": scale_source.description} if scale_source else {})
    needs_scale = config.options.counting.needs_scale
    if needs_scale and scale is None:
        raise LeafscoutError(
            "min_lesion and trim_rim need a scale to be in millimetres: give one, or use % or px."
        )
    task_needs_scale = needs_scale or (scale_source is not None and scale_source.is_in_photo)
    task_options = run_options if task_needs_scale else config.description
    run_options = run_options | ({} if classes is None else {"classes": str(classes)})
    uses_output_masks = is_output_masks(masks, output_directory.path)
    with guard_outputs(
        output_directory.path,
        "severity",
        files=[*OUTPUT_FILES, *extra_files],
        directories=["masks"],
        inputs=[review, scale, None if uses_output_masks else masks, *inputs],
    ) as outputs:
        directory = outputs.path
        modified_masks = find_modified_masks(outputs, names)
        if modified_masks and command == "evaluate severity":
            raise LeafscoutError(
                f"{next(iter(modified_masks.values()))} is not leafscout's own mask, so it cannot "
                "be scored: move it, or choose another output directory."
            )
        if read_all_edits(directory) and command == "evaluate severity":
            raise LeafscoutError(
                f"{directory} holds corrections from the viewer, which must not be scored as "
                "leafscout's own results: choose another output directory."
            )
        mask_inputs, unmatched_masks = find_mask_inputs(masks, mask_classes, photos, outputs)
        mask_request = [mask_input.digest for mask_input in mask_inputs.values()]
        register_run(directory, command, (names, run_options, *mask_request))
        if review is not None:
            with lock_corrections(directory):
                merge_review(review, directory, names)
        match_review(directory, dict.fromkeys(names, ""))  # fails early on an invalid review
        if config.profile is None:
            warn_about_profile_results(directory, names)
        task = partial(
            run_severity_task,
            options=config.options,
            profile=config.profile,
            with_previews=output_directory.is_persistent,
            scale=scale_source if task_needs_scale else None,
        )
        records = run_batch(
            partial(dispatch_severity_task, task),
            photos,
            outputs=outputs,
            job="severity",
            algorithm_version=ALGORITHM_VERSION,
            options=task_options,
            image_suffixes=IMAGE_SUFFIXES,
            workers=workers,
            photos_per_worker=config.options.segments.photos_per_worker,
            uses_gpu=config.options.segments.uses_gpu,
            progress=progress,
            photo_inputs=mask_inputs,
        )
        if modified_masks and not uses_output_masks:
            _LOG.warning(
                "Modified masks are kept, but the tables do not use them: %d, such as %s. "
                "To use them, add --masks %s",
                len(modified_masks),
                next(iter(modified_masks.values())),
                directory / "masks",
            )
        settings = RunSettings(
            command=command,
            options=config.options,
            scale=scale_source,
            classes=classes,
            masks=_describe_masks(masks),
            mask_classes={str(key): value for key, value in (mask_classes or {}).items()},
            extra_files=list(extra_files),
            description=run_options,
        )
        if output_directory.is_persistent:
            save_photo_locations(directory, photos)
            save_run(directory, settings, records)
        tables, unmatched_reviews = publish_records(
            outputs,
            records,
            settings,
            {photo.name: photo for photo in photos},
            writes_files=output_directory.is_persistent,
        )
    files_with_masks = [record["file"] for record in records if "pictures" in record]
    return SeverityResult(
        *tables, unmatched_reviews, unmatched_masks, output_directory, files_with_masks
    )


def _describe_masks(masks: Masks | None) -> str | None:
    """Return the value of `RunSettings.masks`."""
    if isinstance(masks, str | os.PathLike):
        return str(Path(masks).absolute())
    return None if masks is None else ""
