"""Element-wise operators."""

import cv2
import foveal as fv
import numpy as np

from ..row import UHD, Row

ROWS = [
    Row(
        "convert",
        "4K RGB, uint8 to float32 with a scale",
        (*UHD, 3),
        lambda x: fv.convert(x, "float32", scale=1 / 255),
        lambda x: x * np.float32(1 / 255),
        torch=lambda x: x * (1 / 255),
        cpu={"OpenCV": lambda x, out: cv2.multiply(x, (1 / 255,) * 4, out, dtype=cv2.CV_32F)},
    ),
]
