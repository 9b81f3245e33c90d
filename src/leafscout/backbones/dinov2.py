"""The default network as one ONNX model, built from timm's weights without PyTorch."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.numpy_helper import from_array
from safetensors.numpy import load_file

from leafscout.arrays import FloatArray
from leafscout.backbones.graphs import parse_graph

type StateDict = Mapping[str, FloatArray]
type WeightArray = NDArray[np.floating | np.int8]

BLOCK_COUNT = 12
HEAD_WIDTH = 64
_TOKEN_WIDTH = 384
_POSITION_GRID_SIDE = 37  # patches
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
_IMAGENET_STD = np.array([0.229, 0.224, 0.225])
# Seven bits: with eight, sums of two products overflow on x86 processors without VNNI.
_MAX_QUANTIZED_WEIGHT = 63
_MIN_WEIGHT_RANGE = 1e-12  # avoids a zero scale


def build_dinov2(weights_path: Path) -> onnx.ModelProto:
    """Build ``dinov2.onnxtxt`` with the timm checkpoint at `weights_path`; about 23 MB."""
    graph_names = ("dinov2", "brightness", "transformer", "pooling", "integers")
    return build_model(weights_path, graph_names, coarse_blocks="coarse_", blocks="")


def build_model(weights_path: Path, graph_names: Sequence[str], **prefixes: str) -> onnx.ModelProto:
    """Parse `graph_names` and add the weights of the timm checkpoint at `weights_path`.

    Each keyword names a ``$placeholder`` in the graph. It is replaced by the transformer blocks,
    applied to the tokens whose names start with the keyword's value.
    """
    state_dict: StateDict = load_file(weights_path)
    blocks = [
        {
            f"block{block_index}_{array_index}": array
            for array_index, array in enumerate(compute_block_weights(state_dict, block_index))
        }
        for block_index in range(BLOCK_COUNT)
    ]
    block_calls = {key: _format_block_calls(prefix, blocks) for key, prefix in prefixes.items()}
    model = parse_graph(*graph_names, **block_calls)
    for weights in (compute_outer_weights(state_dict), *blocks):
        model.graph.initializer.extend(from_array(array, name) for name, array in weights.items())
    return model


def compute_outer_weights(state_dict: StateDict) -> Mapping[str, WeightArray]:
    """Return the weights before and after the blocks, with input normalisation folded in."""
    kernel = state_dict["patch_embed.proj.weight"].transpose(2, 3, 1, 0) / _IMAGENET_STD[:, None]
    bias = state_dict["patch_embed.proj.bias"] - np.einsum("yxcd,c->d", kernel, _IMAGENET_MEAN)
    position_shape = (1, _POSITION_GRID_SIDE, _POSITION_GRID_SIDE, _TOKEN_WIDTH)
    return {
        "embed_weight": kernel.reshape(-1, _TOKEN_WIDTH).astype(np.float16),
        "embed_bias": bias.astype(np.float32),
        "embed_positions": state_dict["pos_embed"].reshape(position_shape).astype(np.float16),
        "prefix0": np.concatenate([state_dict["cls_token"][0], state_dict["reg_token"][0]]),
        "norm_weight": state_dict["norm.weight"],
        "norm_bias": state_dict["norm.bias"],
        "norm_ones": np.ones(_TOKEN_WIDTH, np.float32),
    }


def compute_block_weights(state_dict: StateDict, block_index: int) -> list[WeightArray]:
    """Return one block's weights in the order of the arguments of ``RunBlock``."""
    prefix = f"blocks.{block_index}."

    def get_layer(name: str) -> tuple[FloatArray, FloatArray]:
        return state_dict[f"{prefix}{name}.weight"], state_dict[f"{prefix}{name}.bias"]

    query_scale = np.repeat([HEAD_WIDTH**-0.5, 1, 1], _TOKEN_WIDTH)
    return [
        *get_layer("norm1"),
        *_quantize_layer(*get_layer("attn.qkv"), query_scale),
        *_quantize_layer(*get_layer("attn.proj"), state_dict[f"{prefix}ls1.gamma"]),
        *get_layer("norm2"),
        *_quantize_layer(*get_layer("mlp.fc1"), 1.0),
        *_quantize_layer(*get_layer("mlp.fc2"), state_dict[f"{prefix}ls2.gamma"]),
    ]


def _format_block_calls(prefix: str, blocks: Sequence[Mapping[str, WeightArray]]) -> str:
    """Return the graph text that passes ``prefix0`` and ``patches0`` through all the blocks."""
    return "\n".join(
        f"{prefix}prefix{index + 1}, {prefix}patches{index + 1} = "
        f"leafscout.RunBlock({prefix}prefix{index}, {prefix}patches{index}, {', '.join(block)})"
        for index, block in enumerate(blocks)
    )


def _quantize_layer(
    weight: FloatArray, bias: FloatArray, gain: FloatArray | float
) -> list[WeightArray]:
    """Return a layer's int8 weights, its scale per output and its bias, with `gain` folded in."""
    scale = np.maximum(np.abs(weight).max(axis=1), _MIN_WEIGHT_RANGE) / _MAX_QUANTIZED_WEIGHT
    quantized_weight = np.rint(weight.T / scale).astype(np.int8)
    return [quantized_weight, (scale * gain).astype(np.float32), (bias * gain).astype(np.float32)]
