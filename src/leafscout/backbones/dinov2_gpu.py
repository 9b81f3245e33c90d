"""The default network with its transformer blocks in PyTorch, for a GPU.

The rest of ``dinov2.onnxtxt`` stays in ONNX Runtime on the CPU, as three subgraphs.
"""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np
import onnx
import onnx.utils
import torch
from numpy.typing import NDArray
from safetensors.numpy import load_file
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, scaled_dot_product_attention

from leafscout.arrays import FloatArray, RgbImage
from leafscout.backbones.dinov2 import (
    BLOCK_COUNT,
    HEAD_WIDTH,
    WeightArray,
    build_dinov2,
    compute_block_weights,
    compute_outer_weights,
)
from leafscout.backbones.sessions import load_cached_session
from leafscout.backbones.weights import WEIGHTS_FILE, Backbone

type _GraphValues = dict[str, NDArray[np.generic]]


class _Subgraph(NamedTuple):
    inputs: list[str]
    outputs: list[str]


# The subgraphs before, between and after the two passes through the blocks.
_SUBGRAPHS = {
    "before": _Subgraph(["photo"], ["coarse_patches0", "coarse_grid"]),
    "between": _Subgraph(
        ["photo", "coarse_grid", "coarse_prefix12", "coarse_patches12"],
        ["patches0", "pixels", "grid"],
    ),
    "after": _Subgraph(
        ["pixels", "grid", "prefix6", "patches6", "prefix8", "prefix12", "patches12"],
        ["features"],
    ),
}
_OUTPUT_DEPTHS = {"coarse_": (12,), "": (6, 8, 12)}  # per pass, the blocks whose tokens are used
_PREFIX_TOKEN_COUNT = 5  # the class token and the registers
_LAYER_NORM_EPSILON = 1e-6
_QUANTIZATION_STEPS = 255


class Dinov2OnGpu:
    """The default network on `device`. Its quantisation is the CPU's, so taggers work on both."""

    def __init__(self, backbone: Backbone, device: str) -> None:
        self._weights_path = backbone.directory / WEIGHTS_FILE
        self._device = device
        self._sessions = {
            name: load_cached_session(
                f"{name}-{backbone.fingerprint}", partial(self._build_subgraph, subgraph)
            )
            for name, subgraph in _SUBGRAPHS.items()
        }
        state_dict = load_file(self._weights_path)
        self._prefix_tokens = compute_outer_weights(state_dict)["prefix0"]
        self._blocks = [
            self._upload_weights(compute_block_weights(state_dict, index))
            for index in range(BLOCK_COUNT)
        ]

    def __call__(self, rgb: RgbImage) -> FloatArray:
        """Return the feature vector of `rgb`: float32, (6144,)."""
        values: _GraphValues = {"photo": np.ascontiguousarray(rgb)[None]}
        values |= self._run_subgraph("before", values)
        values |= self._run_blocks("coarse_", values)
        values |= self._run_subgraph("between", values)
        values |= self._run_blocks("", values)
        return np.asarray(self._run_subgraph("after", values)["features"], np.float32)

    def _build_subgraph(self, subgraph: _Subgraph) -> onnx.ModelProto:
        model = build_dinov2(self._weights_path)
        for name in {*subgraph.inputs, *subgraph.outputs} - {"photo", "features"}:
            dtype = onnx.TensorProto.INT64 if name.endswith("grid") else onnx.TensorProto.FLOAT
            model.graph.value_info.append(onnx.helper.make_tensor_value_info(name, dtype, None))
        return onnx.utils.Extractor(model).extract_model(subgraph.inputs, subgraph.outputs)

    def _run_subgraph(self, name: str, values: _GraphValues) -> _GraphValues:
        input_names, output_names = _SUBGRAPHS[name]
        inputs = {input_name: values[input_name] for input_name in input_names}
        return dict(zip(output_names, self._sessions[name].run(output_names, inputs), strict=True))

    def _upload_weights(self, arrays: list[WeightArray]) -> list[Tensor]:
        """Copy a block's weights to the device, multiplying each int8 array by the next array."""
        tensors = (torch.from_numpy(array).to(self._device) for array in arrays)
        return [
            tensor * next(tensors) if tensor.dtype == torch.int8 else tensor for tensor in tensors
        ]

    @torch.inference_mode()
    def _run_blocks(self, pass_name: str, values: _GraphValues) -> _GraphValues:
        input_tokens = np.concatenate([self._prefix_tokens, values[f"{pass_name}patches0"]])
        tokens = torch.from_numpy(input_tokens).to(self._device)
        tokens_by_depth = list(itertools.accumulate(self._blocks, _run_block, initial=tokens))
        outputs: _GraphValues = {}
        for depth in _OUTPUT_DEPTHS[pass_name]:
            output_tokens = tokens_by_depth[depth].numpy(force=True)
            outputs[f"{pass_name}prefix{depth}"] = output_tokens[:_PREFIX_TOKEN_COUNT]
            outputs[f"{pass_name}patches{depth}"] = output_tokens[_PREFIX_TOKEN_COUNT:]
        return outputs


def _run_block(tokens: Tensor, weights: list[Tensor]) -> Tensor:
    """Compute ``RunBlock`` of ``transformer.onnxtxt``."""
    tokens = tokens + _run_attention(tokens, weights[:6])
    return tokens + _run_mlp(tokens, weights[6:])


def _run_attention(tokens: Tensor, weights: list[Tensor]) -> Tensor:
    norm_weight, norm_bias, qkv_weight, qkv_bias, projection_weight, projection_bias = weights
    normalized = layer_norm(tokens, norm_weight.shape, norm_weight, norm_bias, _LAYER_NORM_EPSILON)
    qkv = qkv_bias.addmm(_quantize_tokens(normalized), qkv_weight)
    queries, keys, values = qkv.view(1, len(tokens), 3, -1, HEAD_WIDTH).permute(2, 0, 3, 1, 4)
    head_outputs = scaled_dot_product_attention(queries, keys, values, scale=1.0)
    merged_heads = head_outputs[0].transpose(0, 1).flatten(1)
    return projection_bias.addmm(_quantize_values(merged_heads), projection_weight)


def _run_mlp(tokens: Tensor, weights: list[Tensor]) -> Tensor:
    norm_weight, norm_bias, fc1_weight, fc1_bias, fc2_weight, fc2_bias = weights
    normalized = layer_norm(tokens, norm_weight.shape, norm_weight, norm_bias, _LAYER_NORM_EPSILON)
    hidden = fc1_bias.addmm(_quantize_tokens(normalized), fc1_weight)
    return fc2_bias.addmm(_quantize_tokens(gelu(hidden)), fc2_weight)


def _quantize_tokens(tokens: Tensor) -> Tensor:
    """Quantise the prefix tokens and the patch tokens separately, as their ranges differ."""
    groups = (tokens[:_PREFIX_TOKEN_COUNT], tokens[_PREFIX_TOKEN_COUNT:])
    return torch.cat([_quantize_values(group) for group in groups])


def _quantize_values(values: Tensor) -> Tensor:
    """Round to 8 bits as the CPU does; otherwise features differ by half a standard deviation."""
    minimum, maximum = values.aminmax()
    scale = (maximum - minimum) / _QUANTIZATION_STEPS
    return (values / scale).round() * scale
