"""Fused kernels for camera and lidar perception, on CUDA, OpenCL and SIMD CPUs."""

from . import _core, _nvrtc, _operators, lidar, nn
from ._core import (
    CacheStats,
    Device,
    MemoryStats,
    Plan,
    Stream,
    Tensor,
    asarray,
    cache_stats,
    devices,
    empty,
    fastest_device,
    memory_stats,
    missing_backends,
    num_threads,
    read_image,
    read_points,
    set_memory_cache_limit,
    set_num_threads,
    structuring_element,
    synchronize,
    write_image,
)
from ._errors import DeviceError, DeviceUnavailable, Error, FileError, InvalidArgument, OutOfMemory
from ._frameworks import Planes
from ._fuse import Bound, Fused, fuse
from ._lenses import undistort_maps
from ._operators import *  # noqa: F403
from ._pipeline import Pipeline
from ._pyramid import Pyramid

__version__: str = _core.version

__all__ = [
    "Bound",
    "CacheStats",
    "Device",
    "DeviceError",
    "DeviceUnavailable",
    "Error",
    "FileError",
    "Fused",
    "InvalidArgument",
    "MemoryStats",
    "OutOfMemory",
    "Pipeline",
    "Plan",
    "Planes",
    "Pyramid",
    "Stream",
    "Tensor",
    "asarray",
    "cache_stats",
    "devices",
    "empty",
    "fastest_device",
    "fuse",
    "lidar",
    "memory_stats",
    "missing_backends",
    "nn",
    "num_threads",
    "read_image",
    "read_points",
    "set_memory_cache_limit",
    "set_num_threads",
    "structuring_element",
    "synchronize",
    "undistort_maps",
    "write_image",
]
__all__ += _operators.__all__

for _folder in _nvrtc.nvrtc_folders():
    _core.add_nvrtc_folder(_folder)
