"""What the extension needs to know about other array libraries.

Each library is imported only once one of its arrays has been seen.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ._errors import BadCall, InvalidArgument

_MAX_NUMBERS = 1 << 20

# In the order of the C++ DType.
_DTYPES = (
    *("uint8", "int8", "uint16", "int16", "int32", "float16", "bfloat16", "float32", "bool"),
    *("int64", "uint64", "float64"),
)


class Planes(NamedTuple):
    """A video frame whose planes lie apart: Planes(y, uv), or Planes(y, u, v).

    Each is an image, a batch or a list. nv12, nv21 and p010 have two planes, the second
    (H / 2, W / 2, 2) or the same elements as rows. i420 and yuv444 have three.
    """

    y: Any
    #: Interleaved chroma; u alone if there is a `v`.
    uv: Any
    v: Any = None


class Framework(NamedTuple):
    """How to work with one library's arrays, which come in through DLPack."""

    #: The CUDA stream that an array's library is working on, as (handle, owner).
    #: Without it, foveal works on its own stream and asks the library to wait.
    stream: Callable[[Any], tuple[int, object]] | None = None
    #: `empty(like, shape, dtype=dtypes[i])` makes a result with the library's own allocator.
    empty: Callable[..., Any] | None = None
    dtypes: Sequence[object] = ()
    #: Without `empty`, this turns a Tensor into the library's kind of array.
    adopt: Callable[[Any], Any] = lambda tensor: tensor
    writable: bool = True
    #: A quicker `empty` for a result with the shape of a packed `like`.
    empty_like: Callable[..., Any] | None = None


def _torch() -> Framework:
    import torch

    def stream(array: Any) -> tuple[int, object]:
        return torch.cuda.current_stream(array.device).cuda_stream, None

    dtypes = [getattr(torch, name, None) for name in _DTYPES]
    return Framework(stream, torch.Tensor.new_empty, dtypes, empty_like=torch.empty_like)


def _cupy() -> Framework:
    import cupy

    def stream(array: Any) -> tuple[int, object]:
        current = cupy.cuda.get_current_stream(array.device.id)
        return current.ptr, current

    def empty(like: Any, shape: tuple[int, ...], dtype: object) -> Any:
        with like.device:
            return cupy.empty(shape, dtype)

    return Framework(stream, empty, [None if n == "bfloat16" else cupy.dtype(n) for n in _DTYPES])


def _jax() -> Framework:
    import jax.dlpack

    return Framework(adopt=jax.dlpack.from_dlpack, writable=False)


_LIBRARIES = {"torch": _torch, "cupy": _cupy, "jax": _jax, "jaxlib": _jax}


@functools.lru_cache
def _libraries_of(kind: type) -> list[str]:
    return [base.__module__.partition(".")[0] for base in kind.__mro__]


def framework_of(kind: type) -> Framework | None:
    """None for NumPy's arrays, whose buffers say more than DLPack can, and for other objects."""
    libraries = _libraries_of(kind)
    if "numpy" in libraries or not hasattr(kind, "__dlpack__"):
        return None
    return next((_LIBRARIES[name]() for name in libraries if name in _LIBRARIES), Framework())


def is_numpy(value: object) -> bool:
    kind: type = type(value)
    return "numpy" in _libraries_of(kind)


def as_parameter(value: object) -> object:
    """A few host numbers as a tuple, which suits any device; more as a float32 array; or None."""
    if hasattr(value, "__dlpack__") and not is_numpy(value):
        return value
    import numpy as np

    try:
        array = np.asarray(value).astype(np.float32, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        return None
    is_row = 1 <= array.size <= 4 and array.shape[-1:] in ((), (array.size,))
    return tuple(array.ravel().tolist()) if is_row else array


def is_on_host(array: Any) -> bool:
    return bool(array.__dlpack_device__()[0] == 1)


def as_host_numbers(value: Any) -> object:
    """Host arrays, and sequences of them, as nested lists, which suit any device; else None."""
    if isinstance(value, tuple | list):
        return [as_host_numbers(part) for part in value]
    if not hasattr(value, "__dlpack__"):
        return None if isinstance(value, str) else value
    if getattr(value, "_is_traced", False) or not is_on_host(value):
        return None
    if math.prod(value.shape) > _MAX_NUMBERS:
        raise InvalidArgument(f"a parameter takes at most 2^20 numbers, got {tuple(value.shape)}")
    if not hasattr(value, "tolist") and value.dtype == "bfloat16":
        return None  # NumPy cannot read it, so it stays a tensor
    return (value if hasattr(value, "tolist") else value.numpy()).tolist()


def dtype_name(dtype: Any) -> str:
    """The name of a NumPy, PyTorch or JAX type."""
    return str(getattr(dtype, "__name__", dtype)).rpartition(".")[2]


def stream_handle(stream: Any) -> int:
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int):
        raise BadCall(f"wrap: takes a PyTorch or CuPy stream, or an integer, got {stream!r}")
    return handle
