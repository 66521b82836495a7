"""NPP's functions as peers, on PyTorch tensors and PyTorch's current stream."""

import ctypes
import functools
from typing import Any


class Size(ctypes.Structure):
    _fields_ = [("width", ctypes.c_int), ("height", ctypes.c_int)]


class Rect(ctypes.Structure):
    _fields_ = [("x", ctypes.c_int), ("y", ctypes.c_int), ("size", Size)]


class StreamContext(ctypes.Structure):
    _fields_ = [
        ("stream", ctypes.c_void_p),
        ("device", ctypes.c_int),
        ("multiprocessors", ctypes.c_int),
        ("threads_per_multiprocessor", ctypes.c_int),
        ("threads_per_block", ctypes.c_int),
        ("shared_bytes", ctypes.c_size_t),
        ("major", ctypes.c_int),
        ("minor", ctypes.c_int),
        ("stream_flags", ctypes.c_uint),
        ("reserved", ctypes.c_int),
    ]


@functools.cache
def _library(part: str) -> ctypes.CDLL:
    """Raises OSError where NPP is not installed."""
    return ctypes.CDLL(f"libnppi{part}.so.13")


def call(part: str, name: str, *arguments: object) -> None:
    """Calls nppi`name`_Ctx of the library libnppi`part`."""
    import torch

    stream = torch.cuda.current_stream()
    gpu = torch.cuda.get_device_properties(stream.device)
    context = StreamContext(
        stream.cuda_stream,
        stream.device.index,
        gpu.multi_processor_count,
        gpu.max_threads_per_multi_processor,
        1024,
        gpu.shared_memory_per_block,
        gpu.major,
        gpu.minor,
        1,
    )
    status = getattr(_library(part), f"nppi{name}_Ctx")(*arguments, context)
    if status < 0:
        raise RuntimeError(f"nppi{name} failed with status {status}")


def image_of(tensor: Any) -> tuple[ctypes.c_void_p, int]:
    return ctypes.c_void_p(tensor.data_ptr()), tensor.stride(0) * tensor.element_size()


def size_of(tensor: Any) -> Size:
    return Size(tensor.shape[1], tensor.shape[0])
