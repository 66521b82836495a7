"""Builds autoware.cu with nvcc, once, and calls it."""

import ctypes
import functools
import subprocess
import zlib
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).with_suffix(".cu")


@functools.cache
def library() -> ctypes.CDLL:
    """Raises OSError if there is no nvcc."""
    built = SOURCE.parents[1] / "build" / f"autoware_{zlib.crc32(SOURCE.read_bytes()):08x}.so"
    if not built.exists():
        built.parent.mkdir(exist_ok=True)
        options = ["-O3", "-arch=native", "-shared", "-Xcompiler", "-fPIC"]
        subprocess.run(["nvcc", *options, SOURCE, "-o", built], check=True)
    return ctypes.CDLL(str(built))


def decode(heads: Any, allocate_once: bool) -> int:
    """How many boxes it finds in six PyTorch tensors."""
    pointers = (ctypes.c_void_p * 6)(*[head.data_ptr() for head in heads])
    return int(library().autoware_decode(pointers, allocate_once))
