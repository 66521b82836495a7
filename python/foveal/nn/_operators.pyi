# Written by `make stubs`, from the operators' parameter lists.
from typing import Any, Literal, TypeAlias

# An array of NumPy, PyTorch, CuPy, JAX or foveal, or a list of images. Results are of its kind.
_Array: TypeAlias = Any
# A number, one per channel, or an array that broadcasts.
_Values: TypeAlias = Any
# A name, or a NumPy, PyTorch or JAX type.
_DType: TypeAlias = object

def argmax(
    x: _Array, axis: int, *, keepdims: bool = False, dtype: _DType = "int32", out: _Array = None
) -> _Array: ...
def batch_norm(
    x: _Array,
    mean: _Values,
    variance: _Values,
    gamma: _Values = None,
    beta: _Values = None,
    *,
    epsilon: _Values = 1e-05,
    out: _Array = None,
) -> _Array: ...
def depthwise_conv2d(
    x: _Array,
    weights: _Values,
    bias: _Values = None,
    *,
    stride: _Values = 1,
    padding: _Values = 0,
    dilation: _Values = 1,
    x_scale: _Values = None,
    x_zero_point: _Values = None,
    weight_scale: _Values = None,
    weight_zero_point: _Values = None,
    scale: _Values = None,
    zero_point: _Values = None,
    out: _Array = None,
) -> _Array: ...
def dequantize(
    x: _Array,
    scale: _Values,
    zero_point: _Values = None,
    *,
    axis: int = 1,
    dtype: _DType = "float32",
    out: _Array = None,
) -> _Array: ...
def dequantize_min_max(
    x: _Array, min: _Values, max: _Values, *, dtype: _DType = "float32", out: _Array = None
) -> _Array: ...
def im2col(
    x: _Array,
    size: _Values,
    *,
    stride: _Values = 1,
    padding: _Values = 0,
    dilation: _Values = 1,
    bias: bool = False,
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def interpolate(
    x: _Array,
    *,
    width: int | None = None,
    height: int | None = None,
    scale_factor: _Values = None,
    interpolation: Literal["nearest", "nearest_exact", "linear"] = "linear",
    align_corners: bool = False,
    out: _Array = None,
) -> _Array: ...
def local_response_norm(
    x: _Array,
    size: int = 5,
    *,
    region: Literal["channels", "row", "square"] = "channels",
    alpha: _Values = 0.0001,
    beta: _Values = 0.5,
    kappa: _Values = 1,
    scaled: bool = True,
    out: _Array = None,
) -> _Array: ...
def max(x: _Array, axis: int, *, keepdims: bool = False, out: _Array = None) -> _Array: ...
def quantize(
    x: _Array,
    scale: _Values,
    zero_point: _Values = None,
    *,
    axis: int = 1,
    dtype: _DType = "uint8",
    out: _Array = None,
) -> _Array: ...
def quantize_min_max(x: _Array, *, out: _Array = None) -> tuple[_Array, ...]: ...
def relu(
    x: _Array, max_value: _Values = None, *, min_value: _Values = 0, out: _Array = None
) -> _Array: ...
def reshape_weights(weights: _Array, bias: _Values = None, *, out: _Array = None) -> _Array: ...
def softmax(
    x: _Array, axis: int = -1, *, beta: _Values = 1, scale: _Values = None, out: _Array = None
) -> _Array: ...
def zero_upsample(
    x: _Array,
    stride: _Values,
    *,
    padding: _Values = 0,
    extra: _Values = 0,
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...

__all__ = [
    "argmax",
    "batch_norm",
    "depthwise_conv2d",
    "dequantize",
    "dequantize_min_max",
    "im2col",
    "interpolate",
    "local_response_norm",
    "max",
    "quantize",
    "quantize_min_max",
    "relu",
    "reshape_weights",
    "softmax",
    "zero_upsample",
]
