# Written by `make stubs`, from the operators' parameter lists.
from typing import Any, Literal, TypeAlias

# An array of NumPy, PyTorch, CuPy, JAX or foveal, or a list of images. Results are of its kind.
_Array: TypeAlias = Any
# A number, one per channel, or an array that broadcasts.
_Values: TypeAlias = Any
# A name, or a NumPy, PyTorch or JAX type.
_DType: TypeAlias = object

def convert(
    x: _Array, dtype: _DType, *, scale: _Values = None, shift: _Values = None, out: _Array = None
) -> _Array: ...
def convert_color(
    x: _Array,
    source: Literal[
        "gray",
        "rgb",
        "bgr",
        "rgba",
        "bgra",
        "hsv",
        "hls",
        "lab",
        "xyz",
        "ycrcb",
        "yuv",
        "nv12",
        "nv21",
        "p010",
        "i420",
        "yuv444",
        "yuyv",
        "uyvy",
        "bayer_rggb",
        "bayer_grbg",
        "bayer_gbrg",
        "bayer_bggr",
    ],
    target: Literal[
        "gray",
        "rgb",
        "bgr",
        "rgba",
        "bgra",
        "hsv",
        "hls",
        "lab",
        "xyz",
        "ycrcb",
        "yuv",
        "nv12",
        "nv21",
        "p010",
        "i420",
        "yuv444",
        "yuyv",
        "uyvy",
        "bayer_rggb",
        "bayer_grbg",
        "bayer_gbrg",
        "bayer_bggr",
    ],
    *,
    matrix: Literal["bt601", "bt709", "bt2020"] | None = None,
    range: Literal["limited", "full"] = "limited",
    out: _Array = None,
) -> _Array: ...
def crop(
    image: _Array, x: int = 0, y: int = 0, *, width: int, height: int, out: _Array = None
) -> _Array: ...
def flip(
    x: _Array, direction: Literal["horizontal", "vertical", "both"], *, out: _Array = None
) -> _Array: ...
def from_planar(x: _Array, *, out: _Array = None) -> _Array: ...
def merge(channels: _Array, *, out: _Array = None) -> _Array: ...
def normalize(
    x: _Array,
    *,
    mean: _Values = None,
    std: _Values = None,
    scale: _Values = None,
    epsilon: _Values = 0,
    global_scale: _Values = 1,
    global_shift: _Values = 0,
    input_scale: _Values = 1,
    dtype: _DType = "float32",
    out: _Array = None,
) -> _Array: ...
def pad(
    x: _Array,
    top: int,
    bottom: int,
    left: int,
    right: int,
    *,
    border: Literal["constant", "replicate", "reflect", "reflect101", "wrap"] = "constant",
    value: _Values = 0,
    out: _Array = None,
) -> _Array: ...
def resize(
    x: _Array,
    *,
    width: int,
    height: int,
    interpolation: Literal["nearest", "linear", "cubic"] = "linear",
    antialias: bool = False,
    out: _Array = None,
) -> _Array: ...
def split(x: _Array, *, out: _Array = None) -> tuple[_Array, ...]: ...
def swap_channels(x: _Array, order: _Values, *, out: _Array = None) -> _Array: ...
def take(x: _Array, indices: _Array, axis: int = 0, *, out: _Array = None) -> _Array: ...
def to_planar(x: _Array, *, out: _Array = None) -> _Array: ...
def transpose(x: _Array, *, out: _Array = None) -> _Array: ...

__all__ = [
    "convert",
    "convert_color",
    "crop",
    "flip",
    "from_planar",
    "merge",
    "normalize",
    "pad",
    "resize",
    "split",
    "swap_channels",
    "take",
    "to_planar",
    "transpose",
]
