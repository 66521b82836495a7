"""Operators that only move pixels."""

import ctypes
import functools
from typing import Any

import cv2
import foveal as fv
import numpy as np

from .. import npp
from ..row import UHD, Row

ORDER = (2, 1, 0, 3)
SHUFFLE = np.random.default_rng(0).permutation(UHD[0])


def npp_move(part: str, name: str, *rest: object) -> Any:
    def call(image: Any, out: Any) -> None:
        npp.call(part, name, *npp.image_of(image), *npp.image_of(out), npp.size_of(image), *rest)

    return call


def npp_pad(image: Any, out: Any) -> None:
    source, target = ((*npp.image_of(one), npp.size_of(one)) for one in (image, out))
    npp.call("dei", "CopyReplicateBorder_8u_C3R", *source, *target, 5, 5)


@functools.cache
def shuffle_on(device: str) -> Any:
    return fv.asarray(SHUFFLE, device)


@functools.cache
def torch_shuffle(device: Any) -> Any:
    import torch

    return torch.from_numpy(SHUFFLE).to(device)


def transpose_row(channels: int, limit: float | None = None) -> Row:
    return Row(
        f"transpose_c{channels}",
        f"4K uint8 x{channels}, transposed",
        (*UHD, channels) if channels > 1 else UHD,
        fv.transpose,
        lambda x: x.swapaxes(0, 1),
        limit,
        npp=npp_move("dei", f"Transpose_8u_C{channels}R"),
        torch=lambda x: x.transpose(0, 1).contiguous(),
        cpu={"OpenCV": cv2.transpose},
    )


def flip_row(direction: Any, code: int) -> Row:
    return Row(
        f"flip_{direction}",
        f"4K RGB, {direction} flip",
        (*UHD, 3),
        lambda x: fv.flip(x, direction),
        lambda x: cv2.flip(x, code),
        npp=npp_move("g", "Mirror_8u_C3R", code),
        torch=lambda x: x.flip(code),
        cpu={"OpenCV": lambda x, out: cv2.flip(x, code, out)},
    )


ROWS = [
    Row(
        "to_planar",
        "4K RGB to planar",
        (*UHD, 3),
        fv.to_planar,
        lambda x: x.transpose(2, 0, 1),
        torch=lambda x: x.permute(2, 0, 1).contiguous(),
        cpu={"OpenCV": lambda x, out: cv2.split(x, list(out))},
    ),
    Row(
        "crop",
        "4K RGB, crop 3701x2101 at (7, 5)",
        (*UHD, 3),
        lambda x: fv.crop(x, 7, 5, width=3701, height=2101),
        lambda x: x[5:2106, 7:3708],
        share_read=3701 * 2101 / (UHD[0] * UHD[1]),
        torch=lambda x: x[5:2106, 7:3708].contiguous(),
        cpu={"NumPy": lambda x, out: np.copyto(out, x[5:2106, 7:3708])},
    ),
    Row(
        "from_planar",
        "4K planar to RGB",
        (3, *UHD),
        fv.from_planar,
        lambda x: x.transpose(1, 2, 0),
        torch=lambda x: x.permute(1, 2, 0).contiguous(),
        cpu={"OpenCV": lambda x, out: cv2.merge(list(x), out)},
    ),
    Row(
        "merge",
        "Three 4K planes merged",
        (3, *UHD),
        lambda x: fv.merge([x[0], x[1], x[2]]),
        lambda x: x.transpose(1, 2, 0),
        torch=lambda x: x.permute(1, 2, 0).contiguous(),
        cpu={"OpenCV": lambda x, out: cv2.merge(list(x), out)},
    ),
    Row(
        "swap_channels",
        "4K RGBA, channels swapped",
        (*UHD, 4),
        lambda x: fv.swap_channels(x, ORDER),
        lambda x: x[..., ORDER],
        1.05,
        npp=npp_move("dei", "SwapChannels_8u_C4R", (ctypes.c_int * 4)(*ORDER)),
        cpu={"OpenCV": lambda x, out: cv2.cvtColor(x, cv2.COLOR_RGBA2BGRA, out)},
    ),
    Row(
        "take",
        "4K RGB, rows taken in random order",
        (*UHD, 3),
        lambda x: fv.take(x, shuffle_on(str(x.device))),
        lambda x: x[SHUFFLE],
        torch=lambda x: x.index_select(0, torch_shuffle(x.device)),
        compiles=False,
        cpu={"NumPy": lambda x, out: np.take(x, SHUFFLE, 0, out, "clip")},
    ),
    flip_row("horizontal", 1),
    flip_row("vertical", 0),
    transpose_row(1, 1.2),
    transpose_row(3),
    transpose_row(4),
    Row(
        "pad",
        "4K RGB, padded by 5",
        (*UHD, 3),
        lambda x: fv.pad(x, 5, 5, 5, 5, border="replicate"),
        lambda x: cv2.copyMakeBorder(x, 5, 5, 5, 5, cv2.BORDER_REPLICATE),
        1.15,
        npp=npp_pad,
        cpu={"OpenCV": lambda x, out: cv2.copyMakeBorder(x, 5, 5, 5, 5, cv2.BORDER_REPLICATE, out)},
    ),
]
