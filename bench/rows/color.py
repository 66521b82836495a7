"""Colour conversions."""

import ctypes
from typing import Any

import cv2
import foveal as fv

from .. import npp
from ..row import UHD, Row


def npp_nv12_to_rgb(frame: Any, out: Any) -> None:
    planes = (ctypes.c_void_p * 2)(frame.data_ptr(), frame[len(out) :].data_ptr())
    npp.call(
        "cc", "NV12ToRGB_8u_P2C3R", planes, frame.stride(0), *npp.image_of(out), npp.size_of(out)
    )


def npp_rgb_to_gray(image: Any, out: Any) -> None:
    npp.call("cc", "RGBToGray_8u_C3C1R", *npp.image_of(image), *npp.image_of(out), npp.size_of(out))


def npp_swap_channels(image: Any, out: Any) -> None:
    name = "SwapChannels_8u_C3R" if image.shape[2] == 3 else "SwapChannels_8u_C4C3R"
    npp.call(
        "dei",
        name,
        *npp.image_of(image),
        *npp.image_of(out),
        npp.size_of(out),
        (ctypes.c_int * 3)(2, 1, 0),
    )


def color_row(source: str, target: str, code: int, limit: float | None = None, **peers: Any) -> Row:
    video: dict[str, Any] = {"matrix": "bt601"} if source == "nv12" else {}
    return Row(
        f"{source}_to_{target}",
        f"4K {source} to {target}",
        (UHD[0] * 3 // 2, UHD[1]) if video else (*UHD, len(source)),
        lambda x: fv.convert_color(x, source, target, **video),  # type: ignore[arg-type]
        lambda x: cv2.cvtColor(x, code),
        limit,
        cpu={"OpenCV": lambda x, out: cv2.cvtColor(x, code, out)},
        **peers,
    )


ROWS = [
    color_row("nv12", "rgb", cv2.COLOR_YUV2RGB_NV12, 1.1, npp=npp_nv12_to_rgb),
    color_row("rgb", "gray", cv2.COLOR_RGB2GRAY, 1.1, npp=npp_rgb_to_gray),
    color_row("rgb", "bgr", cv2.COLOR_RGB2BGR, npp=npp_swap_channels, torch=lambda x: x.flip(2)),
    color_row("bgra", "rgb", cv2.COLOR_BGRA2RGB, npp=npp_swap_channels),
    Row(
        "gray_unaligned",
        "RGB to gray, on a 3701x2101 view at (7, 5) of a 4K image",
        (*UHD, 3),
        lambda x: fv.convert_color(x, "rgb", "gray"),
        lambda x: cv2.cvtColor(x, cv2.COLOR_RGB2GRAY),
        view=lambda x: x[5:2106, 7:3708],
        npp=npp_rgb_to_gray,
        cpu={"OpenCV": lambda x, out: cv2.cvtColor(x, cv2.COLOR_RGB2GRAY, out)},
    ),
]
