"""Whole jobs, fused."""

from typing import Any

import cv2
import foveal as fv
import numpy as np
from PIL import Image

from tests.python import oracles

from ..row import Row, torch_resize
from ..timing import REPEATS, by_wall_clock

MEAN, STD = (124.0, 116.0, 104.0, 128.0), (58.0, 57.0, 57.0, 64.0)


def torch_normalize(x: Any, axis: int) -> Any:
    import torch

    def per_channel(values: Any) -> Any:
        # Made on the device, as a graph cannot capture an upload.
        numbers = [torch.full((), value, device=x.device) for value in values[: x.shape[axis]]]
        return torch.stack(numbers).reshape(-1, *[1] * (x.ndim - 1 - axis))

    return (x - per_channel(MEAN)) * per_channel([1 / std for std in STD])


def torch_nv12(frames: Any) -> Any:
    """To planar float RGB."""
    import torch

    height = frames.shape[1] * 2 // 3
    y = (frames[:, :height, :, 0].float() - 16).clamp(min=0) * 1.164
    uv = frames[:, height:].reshape(len(frames), height // 2, -1, 2).float() - 128
    u, v = uv.repeat_interleave(2, 1).repeat_interleave(2, 2).unbind(-1)
    return torch.stack([y + 1.596 * v, y - 0.391 * u - 0.813 * v, y + 2.018 * u], 1).clamp(0, 255)


def camera_job(frames: Any) -> Any:
    rgb = fv.convert_color(frames, "nv12", "rgb", matrix="bt601")
    small = fv.resize(rgb, width=640, height=640)
    return fv.to_planar(fv.normalize(small, mean=MEAN[:3], std=STD[:3], dtype="float16"))


def camera_oracle(frame: Any) -> Any:
    small = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), (640, 640))
    return oracles.normalize(small, MEAN[:3], STD[:3], dtype="float16").transpose(2, 0, 1)


def camera_opencv(frame: Any, _out: Any) -> Any:
    return cv2.dnn.blobFromImage(
        cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), 1 / 58, (640, 640), MEAN[:3]
    )


def camera_row(name: str, count: int, target_us: float | None = None) -> Row:
    return Row(
        name,
        f"{count} x NV12 1080p to RGB, linear 640x640, normalise, planar float16",
        (count, 1620, 1920, 1),
        camera_job,
        camera_oracle,
        target=1.65,
        target_us=target_us,
        torch=lambda x: torch_normalize(
            torch_resize(torch_nv12(x), 640, 640, "bilinear"), 1
        ).half(),
        cpu={"OpenCV": camera_opencv},
    )


def thumbnail_job(images: Any) -> Any:
    small = fv.resize(images, width=224, height=224, interpolation="cubic", antialias=True)
    return fv.to_planar(fv.normalize(small, mean=MEAN[:3], std=STD[:3]))


def thumbnail_oracle(image: Any) -> Any:
    small = oracles.pillow_resize(image, 224, 224)
    return oracles.normalize(small, MEAN[:3], STD[:3]).transpose(2, 0, 1)


def thumbnail_pillow(image: Any, _out: Any) -> Any:
    small = Image.fromarray(image).resize((224, 224), Image.Resampling.BICUBIC)
    return cv2.dnn.blobFromImage(np.asarray(small), 1 / 58, mean=MEAN[:3])


def thumbnail_torch(images: Any) -> Any:
    import torch

    batches = [image[None] for image in images] if isinstance(images, list) else [images]
    planar = [batch.permute(0, 3, 1, 2).float() for batch in batches]
    small = [torch_resize(batch, 224, 224, "bicubic", antialias=True) for batch in planar]
    return torch_normalize(torch.cat(small), 1)


def with_new_sizes(job: Any, pool: list[Any]) -> float:
    """By the wall clock. Each call has the images in a new order, so it finds no plan to reuse."""
    images, out = pool[0]
    rng = np.random.default_rng(0)
    calls = 24
    lists = [
        [images[i] for i in rng.permutation(len(images))] for _ in range(calls * (REPEATS + 1))
    ]
    return by_wall_clock(lambda _: job(lists.pop(), out=out), calls)


def thumbnail_row(
    name: str, title: str, shape: Any, target: float | None = None, **more: Any
) -> Row:
    return Row(
        name,
        f"{title}, Pillow's cubic 224x224, normalise, planar float32",
        shape,
        thumbnail_job,
        thumbnail_oracle,
        target,
        torch=thumbnail_torch,
        cpu={"Pillow": thumbnail_pillow},
        **more,
    )


def normalize_row(name: str, channels: int, target: float, **options: Any) -> Row:
    how = {"mean": MEAN[:channels], "std": STD[:channels]} | options
    dtype = options.get("dtype", "float32")
    gain = options.get("global_scale", 1) / np.array(STD[:channels])
    affine = np.c_[np.diag(gain), options.get("global_shift", 0) - gain * MEAN[:channels]]

    def in_torch(x: Any) -> Any:
        result = torch_normalize(x, 3)
        return result if dtype == "float32" else (result * 40 + 128).round().clamp(0, 255).byte()

    def in_opencv(image: Any, out: Any) -> Any:
        if dtype == "uint8":
            return cv2.transform(image, affine, out)
        return cv2.multiply(cv2.subtract(image, MEAN, out, dtype=cv2.CV_32F), (*gain, 0), out)

    return Row(
        name,
        f"64 x 1080p, normalise {channels} channels of uint8 to {dtype}",
        (64, 1080, 1920, channels),
        lambda x: fv.normalize(x, **how),
        lambda x: oracles.normalize(x, **how),
        target,
        torch=in_torch,
        cpu={"OpenCV": in_opencv},
    )


MIXED = [(int(h), int(w), 3) for h, w in np.random.default_rng(5).integers(300, 1601, (256, 2))]

ROWS = [
    camera_row("w1", 64),
    camera_row("w1_one_frame", 1, target_us=6),
    thumbnail_row("w2", "64 x RGB 1080p", (64, 1080, 1920, 3), 2.7),
    normalize_row("w3_float", 3, 1.03),
    normalize_row("w3_bytes", 4, 1.1, global_scale=40, global_shift=128, dtype="uint8"),
    # The target is 1.5 times what w2 measures, as a multiple of the copy.
    thumbnail_row(
        "w5",
        "256 RGB images with new sizes each call, by the wall clock",
        MIXED,
        2.54,
        cuda_timer=with_new_sizes,
    ),
    thumbnail_row("mixed_sizes", "256 RGB images of 300 to 1,600 pixels a side", MIXED),
    thumbnail_row("one_thumbnail", "One 1366x768 RGB image", (1, 768, 1366, 3)),
]
