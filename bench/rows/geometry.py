"""Resizes."""

from typing import Any

import cv2
import foveal as fv
import numpy as np

from tests.python import oracles

from .. import npp
from ..row import UHD, Row, torch_resize


def npp_resize(image: Any, out: Any, linear: bool) -> None:
    sides = [
        (*npp.image_of(side), npp.size_of(side), npp.Rect(0, 0, npp.size_of(side)))
        for side in (image, out)
    ]
    npp.call("g", "Resize_8u_C3R", *sides[0], *sides[1], 2 if linear else 1)


def resize_row(
    name: str,
    shape: tuple[int, ...],
    width: int,
    height: int,
    mode: Any,
    target: float | None = None,
) -> Row:
    linear = mode == "linear"
    flag = cv2.INTER_LINEAR if linear else cv2.INTER_NEAREST

    def in_torch(x: Any) -> Any:
        planar = x[None].permute(0, 3, 1, 2).float()
        resized = torch_resize(planar, height, width, "bilinear" if linear else mode)
        return resized.round().byte().permute(0, 2, 3, 1).contiguous()

    return Row(
        name,
        f"{shape[1]}x{shape[0]} RGB, {mode} to {width}x{height}",
        shape,
        lambda x: fv.resize(x, width=width, height=height, interpolation=mode),
        lambda x: oracles.opencv_resize(x, width, height, mode),
        target,
        share_read=min(1.0, (2 if linear else 1) * height / shape[0]),
        torch=in_torch,
        npp=lambda x, out: npp_resize(x, out, linear),
        cpu={"OpenCV": lambda x, out: cv2.resize(x, (width, height), out, interpolation=flag)},
    )


ROWS = [
    resize_row("resize_linear", (*UHD, 3), 2560, 1440, "linear", 1.15),
    resize_row("resize_linear_odd", (1537, 2731, 3), 3001, 1999, "linear"),
    resize_row("resize_linear_far", (*UHD, 3), 640, 360, "linear"),
    resize_row("resize_nearest", (*UHD, 3), 2560, 1440, "nearest"),
    Row(
        "resize_linear_float",
        "4K gray float32, linear to 2560x1440",
        UHD,
        lambda x: fv.resize(x, width=2560, height=1440),
        lambda x: oracles.opencv_resize(x, 2560, 1440),
        prepare=np.float32,
        tolerance=255e-6,
        torch=lambda x: torch_resize(x[None, None], 1440, 2560, "bilinear"),
        cpu={"OpenCV": lambda x, out: cv2.resize(x, (2560, 1440), out)},
    ),
]
