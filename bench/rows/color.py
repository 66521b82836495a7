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


def npp_plain(name: str) -> Any:
    def call(image: Any, out: Any) -> None:
        npp.call("cc", name, *npp.image_of(image), *npp.image_of(out), npp.size_of(out))

    return call


def npp_bayer_to_rgb(mosaic: Any, out: Any) -> None:
    size, rggb = npp.size_of(mosaic), 1
    whole = npp.Rect(0, 0, size)
    npp.call(
        "cc", "CFAToRGB_8u_C1C3R", *npp.image_of(mosaic), size, whole, *npp.image_of(out), rggb, 0
    )


def i420_planes(frame: Any) -> tuple[Any, Any]:
    width, luma = frame.shape[1], frame.numel() * 2 // 3
    starts = [frame.data_ptr() + offset for offset in (0, luma, luma * 5 // 4)]
    return (ctypes.c_void_p * 3)(*starts), (ctypes.c_int * 3)(width, width // 2, width // 2)


def npp_i420_to_rgb(frame: Any, out: Any) -> None:
    npp.call(
        "cc", "YCbCr420ToRGB_8u_P3C3R", *i420_planes(frame), *npp.image_of(out), npp.size_of(out)
    )


def npp_rgb_to_i420(image: Any, out: Any) -> None:
    npp.call(
        "cc", "RGBToYCbCr420_8u_C3P3R", *npp.image_of(image), *i420_planes(out), npp.size_of(image)
    )


FRAME = (UHD[0] * 3 // 2, UHD[1])
VIDEO = {"nv12": FRAME, "i420": FRAME, "yuyv": (*UHD, 2)}
SHAPES = VIDEO | {"bgra": (*UHD, 4), "bayer_rggb": UHD}


def color_row(source: str, target: str, code: int, limit: float | None = None, **rest: Any) -> Row:
    video: dict[str, Any] = {"matrix": "bt601"} if source in VIDEO or target in VIDEO else {}
    return Row(
        f"{source}_to_{target}",
        f"4K {source} to {target}",
        SHAPES.get(source, (*UHD, 3)),
        lambda x: fv.convert_color(x, source, target, **video),  # type: ignore[arg-type]
        lambda x: cv2.cvtColor(x, code),
        limit,
        cpu={"OpenCV": lambda x, out: cv2.cvtColor(x, code, out)},
        **rest,
    )


ROWS = [
    color_row("nv12", "rgb", cv2.COLOR_YUV2RGB_NV12, 1.1, npp=npp_nv12_to_rgb),
    color_row("rgb", "gray", cv2.COLOR_RGB2GRAY, 1.1, npp=npp_plain("RGBToGray_8u_C3C1R")),
    color_row("rgb", "bgr", cv2.COLOR_RGB2BGR, npp=npp_swap_channels, torch=lambda x: x.flip(2)),
    color_row("bgra", "rgb", cv2.COLOR_BGRA2RGB, npp=npp_swap_channels),
    color_row("rgb", "hsv", cv2.COLOR_RGB2HSV, 1.2, npp=npp_plain("RGBToHSV_8u_C3R")),
    color_row("hsv", "rgb", cv2.COLOR_HSV2RGB, npp=npp_plain("HSVToRGB_8u_C3R"), tolerance=1),
    color_row("rgb", "hls", cv2.COLOR_RGB2HLS, npp=npp_plain("RGBToHLS_8u_C3R"), tolerance=1),
    color_row("hls", "rgb", cv2.COLOR_HLS2RGB, npp=npp_plain("HLSToRGB_8u_C3R"), tolerance=1),
    color_row("bgr", "lab", cv2.COLOR_BGR2Lab, npp=npp_plain("BGRToLab_8u_C3R")),
    color_row("lab", "bgr", cv2.COLOR_Lab2BGR, npp=npp_plain("LabToBGR_8u_C3R")),
    color_row("rgb", "xyz", cv2.COLOR_RGB2XYZ, npp=npp_plain("RGBToXYZ_8u_C3R")),
    color_row("rgb", "ycrcb", cv2.COLOR_RGB2YCrCb, npp=npp_plain("RGBToYCbCr_8u_C3R")),
    color_row("yuv", "rgb", cv2.COLOR_YUV2RGB, npp=npp_plain("YUVToRGB_8u_C3R")),
    color_row("yuyv", "rgb", cv2.COLOR_YUV2RGB_YUYV, npp=npp_plain("YCbCr422ToRGB_8u_C2C3R")),
    color_row("rgb", "yuyv", cv2.COLOR_RGB2YUV_YUYV, npp=npp_plain("RGBToYCbCr422_8u_C3C2R")),
    color_row("i420", "rgb", cv2.COLOR_YUV2RGB_I420, npp=npp_i420_to_rgb),
    color_row("rgb", "i420", cv2.COLOR_RGB2YUV_I420, npp=npp_rgb_to_i420),
    color_row("bayer_rggb", "rgb", cv2.COLOR_BayerRGGB2RGB, 1.15, npp=npp_bayer_to_rgb),
    Row(
        "gray_unaligned",
        "RGB to gray, on a 3701x2101 view at (7, 5) of a 4K image",
        (*UHD, 3),
        lambda x: fv.convert_color(x, "rgb", "gray"),
        lambda x: cv2.cvtColor(x, cv2.COLOR_RGB2GRAY),
        view=lambda x: x[5:2106, 7:3708],
        npp=npp_plain("RGBToGray_8u_C3C1R"),
        cpu={"OpenCV": lambda x, out: cv2.cvtColor(x, cv2.COLOR_RGB2GRAY, out)},
    ),
]
