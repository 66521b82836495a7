"""Warps, remapping and pyramids."""

import ctypes
import functools
from typing import Any

import cv2
import foveal as fv
import numpy as np

from .. import npp
from ..row import UHD, Row

FLAGS = {"nearest": cv2.INTER_NEAREST, "linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC}
NPP_MODES = {"nearest": 1, "linear": 2, "cubic": 4}
NPP_TYPES = {"uint8": "8u", "uint16": "16u", "float32": "32f"}
RGB = (*UHD, 3)


def npp_kind(image: Any) -> str:
    channels = image.shape[2] if image.ndim == 3 else 1
    return f"{NPP_TYPES[str(image.dtype).removeprefix('torch.')]}_C{channels}R"


def npp_source(image: Any) -> tuple[object, ...]:
    pointer, pitch = npp.image_of(image)
    return pointer, npp.size_of(image), pitch, npp.Rect(0, 0, npp.size_of(image))


def turned(angle: float, shape: tuple[int, ...] = UHD) -> Any:
    return cv2.getRotationMatrix2D(((shape[1] - 1) / 2, (shape[0] - 1) / 2), angle, 1)


def tilted(shape: tuple[int, ...] = UHD) -> Any:
    return np.vstack([turned(6, shape), [4e-6, -3e-6, 1]])


def warp_row(
    name: str,
    title: str,
    matrix: Any,
    shape: tuple[int, ...] = RGB,
    size: tuple[int, int] | None = None,
    mode: Any = "linear",
    **more: Any,
) -> Row:
    width, height = size or shape[1::-1]
    affine = len(matrix) == 2
    ours = fv.warp_affine if affine else fv.warp_perspective
    theirs = cv2.warpAffine if affine else cv2.warpPerspective
    coefficients = (ctypes.c_double * matrix.size)(*matrix.ravel())

    def in_opencv(x: Any, out: Any = None) -> Any:
        return theirs(x, matrix, (width, height), out, FLAGS[mode])

    def in_npp(x: Any, out: Any) -> None:
        target = *npp.image_of(out), npp.Rect(0, 0, npp.size_of(out))
        function = f"Warp{'Affine' if affine else 'Perspective'}_{npp_kind(x)}"
        npp.call("g", function, *npp_source(x), *target, coefficients, NPP_MODES[mode])

    return Row(
        name,
        title,
        shape,
        lambda x: ours(x, matrix, width=width, height=height, interpolation=mode),
        in_opencv,
        npp=in_npp,
        cpu={"OpenCV": in_opencv},
        **more,
    )


@functools.cache
def lens_maps() -> Any:
    camera = np.array([[2800, 0, 1920], [0, 2800, 1080], [0, 0, 1.0]])
    lens = np.array([-0.12, 0.03, 1e-3, -5e-4])
    return cv2.initUndistortRectifyMap(camera, lens, np.eye(3), camera, UHD[::-1], cv2.CV_32FC1)


def remap_row(name: str, mode: Any, **more: Any) -> Row:
    def in_opencv(x: Any, out: Any = None) -> Any:
        return cv2.remap(x[0], x[1], x[2], FLAGS[mode], out)

    def in_npp(x: Any, out: Any) -> None:
        images = *npp.image_of(x[1]), *npp.image_of(x[2]), *npp.image_of(out)
        npp.call("g", "Remap_8u_C3R", *npp_source(x[0]), *images, npp.size_of(out), NPP_MODES[mode])

    return Row(
        name,
        f"4K RGB, {mode} remap by a lens map",
        lambda: (np.random.default_rng(0).integers(0, 256, RGB, np.uint8), *lens_maps()),
        lambda x: fv.remap(x[0], x[1], x[2], interpolation=mode),
        in_opencv,
        npp=in_npp,
        cpu={"OpenCV": in_opencv},
        **more,
    )


def octave_row(name: str, title: str, shape: tuple[int, ...], up: bool = False, **more: Any) -> Row:
    theirs = cv2.pyrUp if up else cv2.pyrDown
    return Row(
        name,
        title,
        shape,
        fv.pyr_up if up else fv.pyr_down,
        theirs,
        npp=functools.partial(npp_octave, "Up" if up else "Down"),
        cpu={"OpenCV": theirs},
        **more,
    )


@functools.cache
def binomial_on_gpu() -> Any:
    import torch

    return torch.tensor([1, 4, 6, 4, 1], device="cuda") / 16


def npp_octave(way: str, x: Any, out: Any) -> None:
    source = *npp.image_of(x), npp.size_of(x), npp.Size(0, 0)
    weights = ctypes.c_float(2), 5, ctypes.c_void_p(binomial_on_gpu().data_ptr())
    function, mirror = f"FilterGaussPyramidLayer{way}Border_{npp_kind(x)}", 4
    npp.call("f", function, *source, *npp.image_of(out), npp.size_of(out), *weights, mirror)


def opencv_levels(x: Any, out: Any = (None,) * 4) -> tuple[Any, ...]:
    levels = [x]
    for target in out:
        levels.append(cv2.pyrDown(levels[-1], target))
    return tuple(levels[1:])


def npp_levels(x: Any, out: Any) -> None:
    for source, target in zip((x, *out), out, strict=False):
        npp_octave("Down", source, target)


def opencv_mosaic(x: Any, out: Any = None) -> Any:
    return cv2.resize(cv2.cvtColor(x, cv2.COLOR_BayerRGGB2RGB), (640, 360), out)


ODD = (1537, 2731, 3)
ROWS = [
    warp_row("warp_perspective", "4K RGB, linear perspective warp of 6°", tilted(), target=1.5),
    warp_row("warp_nearest", "The same, nearest", tilted(), mode="nearest"),
    warp_row("warp_cubic", "The same, cubic", tilted(), mode="cubic", tolerance=1),
    warp_row("warp_gray", "The same, linear, gray", tilted(), UHD),
    warp_row("warp_float", "The same, gray float32", tilted(), UHD, prepare=np.float32),
    warp_row("warp_odd", "2731x1537 RGB, linear rotation by 6°", turned(6, ODD), ODD, tolerance=1),
    warp_row("rotate_45", "4K RGB, linear rotation by 45°", turned(45), share_read=0.7),
    warp_row(
        "rotate_90",
        "4K RGB, linear rotation by 90°",
        np.array([[0, 1, 0.25], [-1, 0, 3838.75]]),
        size=UHD,
    ),
    warp_row(
        "warp_shrink",
        "4K RGB, linear affine warp that shrinks by 20",
        turned(6) / 20,
        size=(192, 108),
        share_read=0.1,
    ),
    warp_row("warp_half", "The same, by 2", turned(6) / 2, size=(1920, 1080)),
    Row(
        "bayer_resize",
        "4K Bayer to RGB, linear to 640x360",
        UHD,
        lambda x: fv.resize(fv.convert_color(x, "bayer_rggb", "rgb"), width=640, height=360),
        opencv_mosaic,
        share_read=4 / 6,
        cpu={"OpenCV": opencv_mosaic},
    ),
    remap_row("remap", "linear", target=1.15),
    remap_row("remap_cubic", "cubic", tolerance=1),
    octave_row("pyr_down", "4K gray, pyr_down", UHD),
    octave_row("pyr_down_rgb", "4K RGB, pyr_down", RGB),
    octave_row("pyr_down_odd", "2731x1537 RGB, pyr_down", ODD),
    octave_row("pyr_down_float", "4K gray float32, pyr_down", UHD, prepare=np.float32),
    octave_row("pyr_up", "1080p gray, pyr_up", (1080, 1920), up=True),
    octave_row("pyr_up_rgb", "1080p RGB, pyr_up", (1080, 1920, 3), up=True),
    Row(
        "pyramid",
        "4K gray, four smaller levels",
        UHD,
        lambda x: fv.Pyramid(x, 5, copy=False).levels[1:],
        opencv_levels,
        npp=npp_levels,
        cpu={"OpenCV": opencv_levels},
    ),
]
