"""What `python -m bench.untuned` times: operators of every pattern and family, and their inputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import foveal as fv
import numpy as np

from .row import UHD

TYPES = ("uint8", "int8", "uint16", "int16", "int32", "float16", "float32")
#: A batch's length, if there is that axis, and a size.
SIZES = (
    (64, 64),
    (479, 641),
    (768, 1366),
    (4320, 7680),
    (1, *UHD),
    (7, 479, 641),
    (7, 768, 1366),
    (256, 64, 64),
    (256, 479, 641),
)


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]
    dtype: str = "uint8"
    #: A key of VIEWS.
    form: str = ""

    @property
    def name(self) -> str:
        return " ".join(filter(None, ["x".join(map(str, self.shape)), self.dtype, self.form]))


VIEWS: dict[str, Callable[[Any], Any]] = {
    "": lambda x: x,
    "photo": lambda x: x,
    "12-bit": lambda x: x,
    "unaligned": lambda x: x[5:-54, 7:-132],
    "planar": lambda x: x,
    "planar unaligned": lambda x: x[:, :, 1:, 1:],
    "channel-last": lambda x: x.permute(0, 3, 1, 2),
    "channel-last unaligned": lambda x: x[:, :, :, 1:].permute(0, 3, 1, 2),
}

#: Each input, and its tuned neighbour. A tuned input is its own.
Inputs = dict[Input, Input]


@dataclass(frozen=True)
class Subject:
    name: str
    job: Callable[..., Any]
    inputs: Inputs
    #: How many arrays the job takes, all alike.
    arity: int = 1
    #: The elements that count as one pixel, if not those of the last axis.
    pixel: int | None = None

    def is_large(self, given: Input) -> bool:
        return math.prod(given.shape) >= 1e6 * (self.pixel or given.shape[-1])


def images(*channels: int, dtype: str = "uint8") -> Inputs:
    """For an operator that is tuned on 4K images with these channels. It may refuse some."""
    tuned = {count: Input((*UHD, count), dtype) for count in channels}
    first = tuned[channels[0]]
    inputs = list(tuned.values())
    inputs += [Input((*size, channels[0]), dtype) for size in SIZES]
    inputs += [replace(first, dtype=other) for other in TYPES]
    inputs += [replace(first, form="photo")]
    for count in 1, 3, 4:
        inputs += [Input((*UHD, count), dtype, form) for form in ("", "unaligned")]
        inputs += [Input((768, 1366, count), dtype), Input((7, 479, 641, count), "float32")]
    return {given: tuned.get(given.shape[-1], first) for given in inputs}


def wide_levels() -> Inputs:
    """CLAHE is tuned on 12 bits in uint16 too."""
    tuned = Input((*UHD, 1), "uint16", "12-bit")
    return dict.fromkeys([tuned, replace(tuned, form="")], tuned)


def activations(dtype: str = "float16", channels: int = 128) -> Inputs:
    others = [(1, 3, 768, 1366), (7, 4, 479, 641), (7, 37, 119, 161), (256, 19, 33, 31)]
    inputs: Inputs = {}
    for form, order in ("planar", (0, 1, 2, 3)), ("channel-last", (0, 2, 3, 1)):
        shapes = [tuple(shape[i] for i in order) for shape in [(32, channels, 56, 56), *others]]
        tuned = Input(shapes[0], dtype, form)
        forms = [Input(shape, dtype, form) for shape in shapes]
        forms += [replace(tuned, dtype=other) for other in ("float16", "float32")]
        inputs |= dict.fromkeys([*forms, replace(tuned, form=f"{form} unaligned")], tuned)
    return inputs


def clouds(count: int) -> Inputs:
    shapes = [(count, 4), (4_097, 4), (1_049_001, 3), (1_049_001, 4), (1_049_001, 5)]
    return dict.fromkeys([Input(shape, "float32") for shape in shapes], Input(shapes[0], "float32"))


def size_of(x: Any) -> tuple[int, int]:
    return x.shape[-2], x.shape[-3]


def resized(scale: float, **options: Any) -> Callable[[Any], Any]:
    def job(x: Any) -> Any:
        width, height = (round(side * scale) for side in size_of(x))
        return fv.resize(x, width=width, height=height, **options)

    return job


def from_nv12(x: Any) -> Any:
    width, height = size_of(x)
    frames = x[..., : height // 3 * 3, : width // 2 * 2, :]
    return fv.convert_color(frames, "nv12", "rgb", matrix="bt601")


def look_up(x: Any) -> Any:
    return fv.lut(x, fv.asarray(np.arange(256, dtype=np.uint8) ^ 85, x.device))


def to_gray(x: Any) -> Any:
    return fv.convert_color(x, "rgba" if x.shape[-1] == 4 else "rgb", "gray")


def count_spots(x: Any) -> Any:
    mask = fv.threshold(fv.gaussian_blur(to_gray(x), 5), 127, 255)
    return fv.count_nonzero(fv.morphology(mask, "open"))


def find_template(x: Any) -> Any:
    """It matches nowhere. At a match float sums cancel, and only their rounding would be left."""
    return fv.match_template(x, x[..., :16:2, :8, :], "sqdiff")


def model_input(x: Any) -> Any:
    small = resized(1 / 3)(x)
    return fv.to_planar(fv.normalize(small, mean=120, std=58, dtype="float16"))


def weights(*shape: int) -> Any:
    return np.random.default_rng(0).random(shape, np.float32) / math.prod(shape[-2:])


def depthwise(x: Any) -> Any:
    return fv.nn.relu(fv.nn.depthwise_conv2d(x, weights(x.shape[1], 1, 3, 3), padding=1))


def voxelize(points: Any) -> Any:
    """Cells and voxels are in proportion to the points, as results are to pixels."""
    count = points.shape[0]
    side = 256 / math.isqrt(count // 4)
    grid = fv.lidar.Grid((0, 0, 0), (256, 256, 256), (side, side, 256))
    return fv.lidar.voxelize(points, grid, max_points=32, max_voxels=count * 4 // 25)


SUBJECTS = [
    Subject("threshold", lambda x: fv.threshold(x, 100, 120), images(1)),
    Subject("add", fv.add, images(1), arity=2),
    Subject("normalize", lambda x: fv.normalize(x, mean=120, std=58), images(3)),
    Subject("lut", look_up, images(1)),
    Subject("to_gray", to_gray, images(3)),
    Subject("to_hsv", lambda x: fv.convert_color(x, "rgb", "hsv"), images(3)),
    Subject("from_nv12", from_nv12, images(1)),
    Subject("demosaic", lambda x: fv.convert_color(x, "bayer_rggb", "rgb"), images(1)),
    Subject("to_planar", fv.to_planar, images(3)),
    Subject("flip", lambda x: fv.flip(x, "horizontal"), images(3)),
    Subject("transpose", fv.transpose, images(1, 3, 4)),
    Subject("pad", lambda x: fv.pad(x, 5, 5, 5, 5, border="replicate"), images(3)),
    Subject("sum", fv.sum, images(1)),
    Subject("mean_stddev", fv.mean_stddev, images(1)),
    Subject("min_max_loc", fv.min_max_loc, images(1)),
    Subject("histogram", lambda x: fv.histogram(x, 256, (0, 256)), images(1)),
    Subject("equalize_hist", fv.equalize_hist, images(1)),
    Subject("clahe", fv.clahe, images(1) | wide_levels()),
    Subject("integral", fv.integral, images(1)),
    Subject("erode3", fv.erode, images(1, 3, 4)),
    Subject("erode15", lambda x: fv.erode(x, np.ones((15, 15), np.uint8)), images(1, 3)),
    Subject("box15", lambda x: fv.box_blur(x, 15), images(1)),
    Subject("gauss5", lambda x: fv.gaussian_blur(x, 5), images(3)),
    Subject("filter7", lambda x: fv.filter2d(x, weights(7, 7)), images(1)),
    Subject("scharr", lambda x: fv.scharr(x, 1, 0), images(1)),
    Subject("median3", lambda x: fv.median_blur(x, 3), images(1)),
    Subject("count_spots", count_spots, images(3)),
    Subject("resize_linear", resized(2 / 3), images(3, 1)),
    Subject("resize_area", resized(0.3, interpolation="area"), images(3)),
    Subject("resize_pillow", resized(0.2, interpolation="cubic", antialias=True), images(3)),
    Subject("model_input", model_input, images(3)),
    Subject("rotate", lambda x: fv.rotate(x, 6), images(3, 1)),
    Subject("pyr_down", fv.pyr_down, images(1, 3)),
    Subject("pyr_up", fv.pyr_up, images(1, 3)),
    Subject("canny", lambda x: fv.canny(x, 100, 300, l2_gradient=True), images(1)),
    Subject("blobs", lambda x: fv.connected_components(x > 127, max_blobs=256), images(1)),
    Subject("fast_corners", lambda x: fv.fast_corners(x, 100, max_corners=256), images(1)),
    Subject("template", find_template, images(1)),
    Subject("hog", lambda x: fv.hog_descriptors(x, win_size=16), images(3)),
    Subject("nn_depthwise", depthwise, activations(), pixel=1),
    Subject("nn_response", fv.nn.local_response_norm, activations(), pixel=1),
    Subject("nn_softmax", lambda x: fv.nn.softmax(x, 1), activations("float32", 21), pixel=1),
    Subject("nn_stretch", lambda x: fv.nn.interpolate(x, scale_factor=2), activations(), pixel=1),
    Subject("move_points", lambda x: fv.lidar.transform_points(x, np.eye(4)), clouds(1_000_000)),
    Subject("voxelize", voxelize, clouds(250_000)),
]
