"""Operators that only move pixels."""

import cv2
import foveal as fv
import numpy as np

from ..row import UHD, Row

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
]
