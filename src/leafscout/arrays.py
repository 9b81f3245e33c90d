"""Array type aliases, and operations that work on both NumPy arrays and ONNX graph nodes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type RgbImage = NDArray[np.uint8]  # sRGB, shape (height, width, 3)
type UInt8Array = NDArray[np.uint8]
type BoolArray = NDArray[np.bool_]
type IntArray = NDArray[np.integer[Any]]  # any width, signed or unsigned
type FloatArray = NDArray[np.floating[Any]]  # any precision


def get_array_namespace(array: NDArray[np.generic]) -> Any:
    """Return the array module of `array`: NumPy, or ndonnx during export to an ONNX graph.

    The caller must use only the Python array API standard, which both modules implement.
    """
    return array.__array_namespace__()


def multiply_matrices(left: FloatArray, right: FloatArray) -> FloatArray:
    """Return ``left @ right``, for shapes (m, k) and (k, n).

    ndonnx exports the ``@`` operator with about a hundred nodes that handle empty arrays.
    """
    product: FloatArray = get_array_namespace(left).tensordot(left, right, axes=1)
    return product
