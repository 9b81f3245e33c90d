"""The ONNX models that a phone runs. Equal input gives equal bytes.

Their input and output tensors are documented in ``docs/export.md``.
"""

import io
import warnings
from dataclasses import fields, replace
from typing import Any, TypedDict

import ndonnx
import numpy as np
import onnx
from onnx.inliner import inline_local_functions
from onnx.numpy_helper import from_array

from leafscout.arrays import FloatArray, IntArray
from leafscout.backbones.dinov2 import build_dinov2
from leafscout.backbones.graphs import parse_graph
from leafscout.backbones.networks import MIN_DECODED_SIDE
from leafscout.backbones.photo_checks import build_checks_graph
from leafscout.backbones.weights import WEIGHTS_FILE, Backbone
from leafscout.clustering.regions import MAX_FAMILIAR_STRANGENESS, Region
from leafscout.severity.graph.model import build_severity_graph
from leafscout.tagging.fitted_model import MIN_CONFIDENCE, Stage, TaggerModel
from leafscout.tagging.options import split_class_name
from leafscout.tagging.voting import rank_label, select_diagnosis

PHOTO_SIDE = MIN_DECODED_SIDE
_TORCH_OPSET_VERSION = 20

# An ndonnx array. It is passed to functions that are annotated for NumPy arrays.
type _Tensor = Any


class ClassEntry(TypedDict):
    """One element of `classes` in an export's manifest."""

    category: str
    label: str


def build_checks_model() -> bytes:
    """Return the model that maps a photo to its `blurred` and `dark` flags."""
    model = build_checks_graph()
    del model.graph.input[1]
    model.graph.initializer.append(from_array(np.ones((1, 1, 1, 1), np.float32), "mask"))
    return _serialize_model(model)


def build_network_model(backbone: Backbone) -> bytes:
    """Return the model that maps a photo to its feature vector."""
    if backbone.is_dinov2:
        return _serialize_model(build_dinov2(backbone.directory / WEIGHTS_FILE))
    return _serialize_model(_export_timm_network(backbone))


def build_severity_model() -> bytes:
    """Return the model that maps a photo to its severity and overlay."""
    return bytes(build_severity_graph().SerializeToString())


def build_tagger_model(tagger: TaggerModel) -> bytes:
    """Return the model that maps one plant's feature vectors to predictions and a diagnosis.

    The graph is traced from the functions that run on the server.
    """
    tracer = _Tracer()
    features: _Tensor = ndonnx.argument(shape=("N", tagger.feature_count), dtype=ndonnx.float32)
    traced_tagger = replace(
        tagger,
        category_stage=tracer.trace_component(tagger.category_stage),
        label_stages=list(map(tracer.trace_component, tagger.label_stages)),
        regions=list(map(tracer.trace_component, tagger.regions)),
    )
    predictions = traced_tagger.predict(features)
    is_familiar = traced_tagger.compute_strangeness(features) <= MAX_FAMILIAR_STRANGENESS
    class_ranks = np.array([rank_label(entry["label"]) for entry in list_classes(tagger)], np.int32)
    outputs = _trace_outputs(
        predictions.class_indices,
        predictions.probabilities,
        is_familiar,
        ndonnx.asarray(class_ranks),
    )
    return _serialize_model(tracer.build_model({"features": features}, outputs))


def list_classes(tagger: TaggerModel) -> list[ClassEntry]:
    """Return each class's category and label. The label is empty if it has no alternative."""
    names = map(split_class_name, tagger.classes)
    return [
        {"category": category, "label": "" if is_only_label else label}
        for (category, label), is_only_label in zip(
            names, tagger.is_only_label.tolist(), strict=True
        )
    ]


def _trace_outputs(
    class_indices: _Tensor, probabilities: _Tensor, is_familiar: _Tensor, class_ranks: _Tensor
) -> dict[str, _Tensor]:
    """Return the output tensors by name: each photo's prediction, and the familiar photos' vote."""
    classes = class_indices.astype(ndonnx.int32)
    confidences: _Tensor = ndonnx.take_along_axis(probabilities, class_indices[:, None], axis=1)
    confidences = confidences[:, 0]
    ranks: _Tensor = ndonnx.where(is_familiar, ndonnx.take(class_ranks, class_indices), -1)
    diagnosis: tuple[_Tensor, _Tensor] = select_diagnosis(classes, confidences, ranks)
    winner_index, winner_confidence = diagnosis
    has_familiar = ndonnx.any(is_familiar)
    confidence = ndonnx.where(has_familiar, winner_confidence, 0.0)
    return {
        "familiar": is_familiar,
        "classes": classes,
        "confidences": confidences,
        "probabilities": probabilities,
        "choice": ndonnx.where(has_familiar, ndonnx.take(classes, winner_index[None])[0], -1),
        "confidence": confidence,
        "sure": confidence >= MIN_CONFIDENCE,
    }


class _Tracer:
    """Stores arrays as initializers in their quantised dtypes; constants would be widened."""

    def __init__(self) -> None:
        self._arguments: dict[str, _Tensor] = {}
        self._initializers: list[onnx.TensorProto] = []

    def trace_component[Component: (Stage, Region)](self, component: Component) -> Component:
        """Return `component` with float32 graph values in place of its arrays."""
        tensors = {
            field.name: self._add_initializer(getattr(component, field.name))
            for field in fields(component)
        }
        return replace(component, **tensors)

    def build_model(
        self, inputs: dict[str, _Tensor], outputs: dict[str, _Tensor]
    ) -> onnx.ModelProto:
        """Return the graph from `inputs` to `outputs`, with the traced arrays as initializers."""
        model: onnx.ModelProto = ndonnx.build(inputs | self._arguments, outputs)
        del model.graph.input[len(inputs) :]
        del model.metadata_props[:]
        model.graph.initializer.extend(self._initializers)
        _shorten_names(model.graph, {name: name for name in ("", *inputs, *outputs)})
        return model

    def _add_initializer(self, array: FloatArray | IntArray) -> _Tensor:
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = f"array{len(self._initializers)}"
        self._initializers.append(from_array(array, name))
        dtype = ndonnx.from_numpy_dtype(array.dtype)
        self._arguments[name] = ndonnx.argument(shape=array.shape, dtype=dtype)
        return self._arguments[name].astype(ndonnx.float32)


def _shorten_names(graph: onnx.GraphProto, short_names: dict[str, str]) -> None:
    """Rename the values that are not in `short_names`; traced names are a quarter of the file."""

    def get_short_name(name: str) -> str:
        return short_names.setdefault(name, f"v{len(short_names)}")

    for value in (*graph.initializer, *graph.output, *graph.value_info):
        value.name = get_short_name(value.name)
    for node in graph.node:
        node.name = ""
        node.input[:] = [get_short_name(name) for name in node.input]
        node.output[:] = [get_short_name(name) for name in node.output]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _shorten_names(attribute.g, short_names)


def _export_timm_network(backbone: Backbone) -> onnx.ModelProto:
    """Return the PyTorch network of `backbone`, preceded by its preprocessing."""
    import torch

    from leafscout.backbones.timm_networks import TimmNetwork

    network = TimmNetwork(backbone)
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (torch.zeros(1, *network.size, 3),),
            buffer,  # type: ignore[arg-type]
            input_names=["prepared"],
            output_names=["features"],
            opset_version=_TORCH_OPSET_VERSION,
            dynamo=False,
        )
    preprocessing = parse_graph("prepare", "brightness")
    del preprocessing.graph.input[1]
    preprocessing.graph.initializer.append(from_array(np.array(network.size, np.int64), "size"))
    exported_network = onnx.load_from_string(buffer.getvalue())
    exported_network.ir_version = preprocessing.ir_version
    return onnx.compose.merge_models(preprocessing, exported_network, [("image", "prepared")])


def _serialize_model(model: onnx.ModelProto) -> bytes:
    """Return `model` with local functions inlined, since not every runtime supports them."""
    return bytes(inline_local_functions(model).SerializeToString())
