"""Resizes, letterboxes and crops."""

from typing import Any

import cv2
import foveal as fv
import numpy as np
from PIL import Image

from tests.python import oracles

from .. import npp
from ..row import UHD, Row, torch_resize
from .warps import npp_kind

RGB, FULL_HD = (*UHD, 3), (1080, 1920, 3)
NPP_MODES = {"nearest": 1, "linear": 2, "cubic": 4, "area": 8, "lanczos": 16}
TORCH_MODES = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic", "area": "area"}
TAPS = {"nearest": 1, "linear": 2, "cubic": 4, "lanczos": 8}


def npp_resize(image: Any, out: Any, mode: str) -> None:
    sides = [
        (*npp.image_of(side), npp.size_of(side), npp.Rect(0, 0, npp.size_of(side)))
        for side in (image, out)
    ]
    npp.call("g", f"Resize_{npp_kind(image)}", *sides[0], *sides[1], NPP_MODES[mode])


def in_torch(image: Any, width: int, height: int, mode: str, **options: bool) -> Any:
    planar = image.reshape(1, *image.shape[:2], -1).permute(0, 3, 1, 2).float()
    resized = torch_resize(planar, height, width, TORCH_MODES[mode], **options)
    return resized.round().clamp(0, 255).byte().permute(0, 2, 3, 1).contiguous()


def title(shape: tuple[int, ...], how: str, width: int, height: int) -> str:
    return f"{shape[1]}x{shape[0]} {'RGB' if shape[2:] else 'gray'}, {how} to {width}x{height}"


def resize_row(
    name: str,
    shape: tuple[int, ...],
    width: int,
    height: int,
    mode: Any,
    target: float | None = None,
) -> Row:
    flag = oracles.OPENCV_MODES[mode]
    return Row(
        name,
        title(shape, mode, width, height),
        shape,
        lambda x: fv.resize(x, width=width, height=height, interpolation=mode),
        lambda x: oracles.opencv_resize(x, width, height, mode),
        target,
        tolerance=int(mode in ("cubic", "lanczos")),
        share_read=min(1.0, TAPS.get(mode, shape[0]) * height / shape[0]),
        torch=(lambda x: in_torch(x, width, height, mode)) if mode in TORCH_MODES else None,
        npp=lambda x, out: npp_resize(x, out, mode),
        cpu={"OpenCV": lambda x, out: cv2.resize(x, (width, height), out, interpolation=flag)},
    )


def pillow_row(name: str, shape: tuple[int, ...], width: int, height: int) -> Row:
    return Row(
        name,
        title(shape, "Pillow's cubic", width, height),
        shape,
        lambda x: fv.resize(x, width=width, height=height, interpolation="cubic", antialias=True),
        lambda x: oracles.pillow_resize(x, width, height),
        torch=lambda x: in_torch(x, width, height, "cubic", antialias=True),
        cpu={"Pillow": lambda x, _out: Image.fromarray(x).resize((width, height))},
    )


def letterbox_job(images: Any) -> Any:
    boxed = fv.letterbox(images, width=640, height=640).image
    return fv.to_planar(fv.normalize(boxed, scale=1 / 255))


def letterbox_torch(images: Any) -> Any:
    import torch

    small = torch_resize(images.permute(0, 3, 1, 2).float(), 360, 640, "bilinear")
    return torch.nn.functional.pad(small, (0, 0, 140, 140), value=114).contiguous() / 255


def letterbox_opencv(image: Any, _out: Any) -> Any:
    small = cv2.resize(image, (640, 360))
    boxed = cv2.copyMakeBorder(small, 140, 140, 0, 0, cv2.BORDER_CONSTANT, value=(114, 114, 114))
    return cv2.dnn.blobFromImage(boxed, 1 / 255)


def frame_with_boxes() -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    corners, sizes = rng.integers(0, (1660, 680), (100, 2)), rng.integers(40, (260, 400), (100, 2))
    return rng.integers(0, 256, FULL_HD, np.uint8), np.float32(np.c_[corners, corners + sizes])


def crops_torch(given: Any) -> Any:
    from torchvision.ops import roi_align

    planar = given[0][None].permute(0, 3, 1, 2).float()
    crops = roi_align(planar, [given[1]], (256, 128), sampling_ratio=1, aligned=True)
    return crops.round().byte().permute(0, 2, 3, 1).contiguous()


def crops_opencv(given: Any, out: Any) -> None:
    for (left, top, right, bottom), crop in zip(given[1].astype(int).tolist(), out, strict=True):
        cv2.resize(given[0][top:bottom, left:right], (128, 256), crop)


ROWS = [
    resize_row("resize_linear", RGB, 2560, 1440, "linear", 1.15),
    resize_row("resize_linear_odd", (1537, 2731, 3), 3001, 1999, "linear"),
    resize_row("resize_linear_far", RGB, 640, 360, "linear"),
    resize_row("resize_linear_20", RGB, 192, 108, "linear"),
    resize_row("resize_linear_gray", UHD, 2560, 1440, "linear"),
    resize_row("resize_half", RGB, 1920, 1080, "linear"),
    resize_row("resize_nearest", RGB, 2560, 1440, "nearest"),
    resize_row("resize_area", RGB, 1152, 648, "area", 1.3),
    resize_row("resize_area_20", RGB, 192, 108, "area"),
    resize_row("resize_area_240", RGB, 16, 9, "area"),
    resize_row("resize_cubic", RGB, 2560, 1440, "cubic"),
    resize_row("resize_cubic_up", FULL_HD, 3840, 2160, "cubic"),
    resize_row("resize_lanczos", RGB, 2560, 1440, "lanczos"),
    pillow_row("resize_pillow_20", RGB, 192, 108),
    pillow_row("resize_pillow_up", FULL_HD, 3840, 2160),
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
    Row(
        "resize_linear_16",
        "4K gray uint16, linear to 2560x1440",
        UHD,
        lambda x: fv.resize(x, width=2560, height=1440),
        lambda x: oracles.opencv_resize(x, 2560, 1440),
        prepare=lambda x: x * np.uint16(257),
        tolerance=1,
        npp=lambda x, out: npp_resize(x, out, "linear"),
        cpu={"OpenCV": lambda x, out: cv2.resize(x, (2560, 1440), out)},
    ),
    Row(
        "letterbox",
        "16 x RGB 1080p, letterbox 640x640, scale, planar float32",
        (16, *FULL_HD),
        letterbox_job,
        lambda x: oracles.normalize(oracles.letterbox(x, 640, 640), scale=1 / 255).transpose(
            2, 0, 1
        ),
        share_read=1 / 3,
        torch=letterbox_torch,
        cpu={"OpenCV": letterbox_opencv},
    ),
    Row(
        "crop_resize",
        "100 boxes of an RGB 1080p frame to 128x256",
        frame_with_boxes,
        lambda given: fv.crop_resize(*given, width=128, height=256),
        lambda given: oracles.crop_resize(given[0], given[1], 128, 256),
        share_read=0.7,
        torch=crops_torch,
        cpu={"OpenCV": crops_opencv},
    ),
]
