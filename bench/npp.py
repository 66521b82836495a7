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


def _call(part: str, name: str, *arguments: object) -> None:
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


def _image(tensor: Any) -> tuple[ctypes.c_void_p, int]:
    return ctypes.c_void_p(tensor.data_ptr()), tensor.stride(0) * tensor.element_size()


def _size(tensor: Any) -> Size:
    return Size(tensor.shape[1], tensor.shape[0])


def nv12_to_rgb(frame: Any, out: Any) -> None:
    planes = (ctypes.c_void_p * 2)(frame.data_ptr(), frame[len(out) :].data_ptr())
    _call("cc", "NV12ToRGB_8u_P2C3R", planes, frame.stride(0), *_image(out), _size(out))


def rgb_to_gray(image: Any, out: Any) -> None:
    _call("cc", "RGBToGray_8u_C3C1R", *_image(image), *_image(out), _size(out))


def swap_channels(image: Any, out: Any) -> None:
    name = "SwapChannels_8u_C3R" if image.shape[2] == 3 else "SwapChannels_8u_C4C3R"
    _call("dei", name, *_image(image), *_image(out), _size(out), (ctypes.c_int * 3)(2, 1, 0))


def resize(image: Any, out: Any, linear: bool) -> None:
    sides = [(*_image(side), _size(side), Rect(0, 0, _size(side))) for side in (image, out)]
    _call("g", "Resize_8u_C3R", *sides[0], *sides[1], 2 if linear else 1)
