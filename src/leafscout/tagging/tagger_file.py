"""The tagger file: quantised arrays and a reference to the backbone. It contains no photos."""

from dataclasses import asdict, fields
from pathlib import Path

import numpy as np

from leafscout.backbones.weights import Backbone, resolve_backbone_reference
from leafscout.clustering.regions import Region
from leafscout.errors import LeafscoutError
from leafscout.io.bundles import (
    DamagedBundleError,
    NamedArrays,
    has_zeroed_block,
    open_bundle,
    write_bundle,
)
from leafscout.io.files import PathLike
from leafscout.tagging.fitted_model import Stage, TaggerModel, compute_category_indices

FORMAT_VERSION = 1
_BUNDLE_KIND = "tagger"
_MIN_GAIN = 1e-20  # a stage with less has only zero weights


def save_tagger(path: PathLike, tagger: TaggerModel, backbone: Backbone) -> None:
    """Write `tagger` and a reference to `backbone` to `path`, atomically."""
    components: dict[str, Stage | Region] = {
        "category": tagger.category_stage,
        **{f"labels{index}": stage for index, stage in enumerate(tagger.label_stages)},
        **{f"region{index}": region for index, region in enumerate(tagger.regions)},
    }
    arrays = {
        f"{component_name}.{field_name}": array
        for component_name, component in components.items()
        for field_name, array in asdict(component).items()
    }
    metadata = {
        "backbone": backbone.reference,
        "parameters": tagger.parameters,
        "classes": [str(name) for name in tagger.classes],
        "features": tagger.feature_count,
        "regions": len(tagger.regions),
    }
    write_bundle(Path(path), _BUNDLE_KIND, FORMAT_VERSION, metadata, arrays)


def load_tagger_model(
    path: PathLike, backbone: PathLike | None = None
) -> tuple[TaggerModel, Backbone]:
    """Return the tagger at `path` and its backbone. `backbone` locates weights that have moved."""
    remedy = "Give a file that `leafscout train` wrote."
    with open_bundle(Path(path), _BUNDLE_KIND, FORMAT_VERSION, remedy, _is_plausible) as bundle:
        metadata, arrays = bundle
        classes = np.array(metadata["classes"], str)
        tagger = TaggerModel(
            classes=classes,
            category_stage=_read_component(Stage, arrays, "category"),
            label_stages=[
                _read_component(Stage, arrays, f"labels{index}")
                for index in np.unique(compute_category_indices(classes))
            ],
            regions=[
                _read_component(Region, arrays, f"region{index}")
                for index in range(metadata["regions"])
            ],
            feature_count=metadata["features"],
            parameters=metadata["parameters"],
        )
        # Inconsistent array shapes raise here, and `open_bundle` reports the file as damaged.
        zero_features = np.zeros((1, tagger.feature_count))
        tagger.predict(zero_features)
        tagger.compute_strangeness(zero_features)
        return tagger, resolve_backbone_reference(metadata["backbone"], backbone, path)


def validate_tagger_path(path: Path) -> Path:
    """Return `path`; raise `LeafscoutError` if it exists and is not a tagger."""
    if path.is_dir() or (path.exists() and path.stat().st_size):
        try:
            with open_bundle(path, _BUNDLE_KIND, FORMAT_VERSION, ""):
                pass
        except DamagedBundleError:
            return path
        except LeafscoutError:
            raise LeafscoutError(
                f"{path} exists and is not a tagger. Give a new file name, such as tea.tagger."
            ) from None
    return path


def _read_component[Component: (Stage, Region)](
    component_type: type[Component], arrays: NamedArrays, name: str
) -> Component:
    return component_type(*(arrays[f"{name}.{field.name}"] for field in fields(component_type)))


def _is_plausible(arrays: NamedArrays) -> bool:
    """Return whether no array has zeros where fitting cannot produce them."""
    for name, array in arrays.items():
        component_name, _, field_name = name.partition(".")
        match field_name:
            case "gain" | "scale" | "limits":
                is_zeroed = not array.all()
            case "mean" | "landmarks":
                is_zeroed = has_zeroed_block(array)
            case "weights":
                is_zeroed = (
                    has_zeroed_block(array) and arrays[f"{component_name}.gain"].max() > _MIN_GAIN
                )
            case "axes":  # a region of one photo has no variance, and steps of zero
                is_zeroed = has_zeroed_block(array) and bool(
                    arrays[f"{component_name}.steps"].any()
                )
            case _:
                is_zeroed = False
        if is_zeroed:
            return False
    return True
